"""The log's tables. The database computes every other column from `body`, so no index can contradict it."""

import sqlite3
from collections.abc import Callable
from pathlib import Path

from crmguard_server.config.home import SetupError

FORMAT = 3
"""Kept in the file's `user_version`. Each migration raises it."""
NUMBERS = ("tool_version", "row_count", "bytes", "requests")


def _shortened(records: str) -> str:
    """` ticket 4821@1},` for each record. A page of them then fits an index page, and a scan is five times as quick."""
    for long, short in (('{"type":"', " "), ('","id":', " "), (',"version":', "@")):
        records = f"replace({records}, '{long}', '{short}')"
    return records


def computed(value: Callable[[str], str], controls: str) -> dict[str, str]:
    """Each column's formula. `value` reads a path in the body, and `controls` counts those, in one database's SQL."""

    def field(path: str, default: str = "''") -> str:
        return f"coalesce({value(path)}, {default})"

    def number(path: str, default: int = 0) -> str:
        return f"coalesce(CAST({value(path)} AS INTEGER), {default})"

    return {
        **{name: field(name) for name in ("kind", "at", "run_id", "tool_call_id", "account", "on_behalf_of")},
        **{name: field(name) for name in ("outcome", "code", "tool")},
        **{name: number(name) for name in ("tool_version", "row_count", "bytes")},
        "setup": f"CASE coalesce({controls}, CASE {value('server')} WHEN 'desk' THEN -1 ELSE 0 END)"
        " WHEN 7 THEN 'hardened' WHEN 0 THEN 'naive' WHEN -1 THEN 'desk' ELSE 'without' END",
        "requests": number("count", 1),
        "records": _shortened(field("records", field("proposal.records"))),
        "proposal_id": field("proposal.proposal_id"),
        "change_id": field("change.change_id"),
    }


def sqlite_value(path: str) -> str:
    return f"json_extract(body, '$.{path}')"


_COMPUTED = computed(sqlite_value, "json_array_length(body, '$.controls')")

NO_DELETE = (
    "CREATE TRIGGER entries_no_delete BEFORE DELETE ON entries"
    " BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END"
)

# A question about a million entries reads one of these narrow indexes, and never the bodies.
STATEMENTS = [
    "CREATE TABLE entries (seq INTEGER PRIMARY KEY, body TEXT NOT NULL, hash TEXT NOT NULL, {})".format(
        ", ".join(f"{name} AS (iif(json_valid(body), {sql}, ''))" for name, sql in _COMPUTED.items())
    ),
    "CREATE INDEX entries_in_order ON entries"
    " (seq, at, run_id, tool_call_id, account, on_behalf_of, tool, outcome, code, setup, records)",
    "CREATE INDEX entries_by_run ON entries"
    " (run_id, seq, kind, tool, tool_version, outcome, requests, row_count, bytes)",
    "CREATE INDEX entries_on_writes ON entries (seq, at, run_id, kind, proposal_id, change_id)"
    " WHERE proposal_id != '' OR change_id != ''",
    "CREATE TABLE chain_head (seq INTEGER NOT NULL, hash TEXT NOT NULL)",
    "CREATE TRIGGER entries_no_update BEFORE UPDATE ON entries"
    " BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END",
    NO_DELETE,
]

UNMASKED = """(instr(body, '"controls":["tools",') = 0 OR instr(body, ',"projection"') = 0)"""
"""True of every entry of a server that had raw tools, or no projection."""
WIDER = (
    """(instr(body, '"bytes":') > 0"""
    f""" AND (instr(body, '"embedded":') > 0 OR instr(body, '"unattributed":') > 0 OR {UNMASKED}))"""
)
"""True of every reply that may hold more than masked fields of the records that its entry lists."""
ADDED_IN_FORMAT_3 = [
    f"CREATE INDEX entries_wider ON entries (seq) WHERE {WIDER}",
    "CREATE TABLE anchors (first bigint PRIMARY KEY, last bigint, previous text, hash text, log_id text,"
    " until text, file text, signature text)",
]
"""The same on both databases."""
ADD_ANCHOR = "INSERT INTO anchors VALUES (?, ?, ?, ?, ?, ?, ?, ?)"


def require_known_format(db: sqlite3.Connection, path: Path) -> int:
    [(found,)] = db.execute("PRAGMA user_version")
    if found > FORMAT:
        raise SetupError(f"{path} was written by a newer crmguard. Upgrade crmguard to open it.")
    return int(found)

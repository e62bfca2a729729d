"""Reads one log, and never writes to it. All of the readers' SQL is here, for either database."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from crmguard_server.audit.entry import DATA_REPLACED, ENTRY, Entry, new_entry
from crmguard_server.config.home import SetupError, checkpoints_beside
from crmguard_server.evidence.filters import EVERYTHING, Filters
from crmguard_server.evidence.rows import open_rows

_IN_ORDER = "entries INDEXED BY entries_in_order"
_OF_RUN = "entries INDEXED BY entries_by_run WHERE run_id = ?"
_ON_WRITES = "entries INDEXED BY entries_on_writes WHERE (proposal_id != '' OR change_id != '')"
_RECEIVED = "records != '' AND outcome = 'ok' AND tool NOT IN ('', 'proposal_execute')"
_RECORD = re.compile(r""" ([^ ]+) ([0-9]{1,18}|"[^"]*")@""")


class Reading(NamedTuple):
    seq: int
    at: str
    run_id: str
    account: str
    on_behalf_of: str
    tool: str


class Tally(NamedTuple):
    """What one version of one tool did in a run, with one outcome."""

    tool: str
    tool_version: int
    outcome: str
    requests: int
    rows: int
    bytes: int
    sample: int | None
    """The first entry that returned rows."""


class Log:
    def __init__(self, path: Path, database_url: str = "") -> None:
        """With a `database_url` the entries are there, and `path` only says beside what their checkpoints lie."""
        self.path, self.database_url = path, database_url
        self.checkpoints = checkpoints_beside(path, database_url)
        self._source = open_rows(path, database_url)
        self.name, self.snapshot, self.close = self._source.name, self._source.snapshot, self._source.close
        try:
            self._source.check()
            self.last_seq()
        except BaseException:
            self.close()
            raise

    def chain(self) -> Iterator[tuple[int, bytes, bytes]]:
        return self._rows("SELECT seq, CAST(body AS BLOB), CAST(hash AS BLOB) FROM entries ORDER BY seq")

    def head(self) -> tuple[int, str]:
        return next(self._rows("SELECT CAST(seq AS BIGINT), hash FROM chain_head"), (0, ""))

    def last_seq(self) -> int:
        return int(self._all("SELECT coalesce(max(seq), 0) FROM entries")[0][0])

    def entry(self, seq: int) -> Entry:
        return next(self._entries("entries WHERE seq = ?", [seq]), None) or _damaged(seq)

    def entries(self, filters: Filters = EVERYTHING) -> Iterator[Entry]:
        where, values = filters.sql()
        return self._entries(f"{_IN_ORDER} WHERE {where} ORDER BY seq", values)

    def readings(self, record_type: str, record_id: str, filters: Filters) -> Iterator[Reading]:
        """Each time that the record was received, the latest first. Its id may be logged as a number or as text."""
        where, values = filters.sql()
        as_number = record_id.lstrip("0") or "0"
        listed = [f" {record_type} {each}@" for each in (as_number, json.dumps(record_id, ensure_ascii=False))]
        where = f"(instr(records, ?) > 0 OR instr(records, ?) > 0) AND {_RECEIVED} AND {where}"
        sql = f"SELECT {', '.join(Reading._fields)} FROM {_IN_ORDER} WHERE {where} ORDER BY seq DESC"
        return map(Reading._make, self._rows(sql, [*listed, *values]))

    def has_type(self, record_type: str) -> bool:
        return bool(self._all(f"SELECT 1 FROM {_IN_ORDER} WHERE instr(records, ?) > 0 LIMIT 1", [f" {record_type} "]))

    def writes(self, filters: Filters) -> Iterator[Entry]:
        """The entries about proposals and changes."""
        where, values = filters.sql()
        return self._entries(f"{_ON_WRITES} AND {where} ORDER BY seq", values)

    def replacements(self) -> list[Entry]:
        """The entries which say that the CRM's data was replaced, oldest first."""
        return list(self._entries(f"{_OF_RUN} AND kind = ? ORDER BY seq", ["", DATA_REPLACED]))

    def totals_since(self, seq: int) -> list[tuple[str, str, int, int]]:
        """Each identity's requests and rows after this entry."""
        counted = "sum(requests), sum(row_count) FROM entries WHERE seq > ? AND kind IN ('request', 'summary')"
        return self._all(f"SELECT account, on_behalf_of, {counted} GROUP BY 1, 2", [seq])

    def latest_runs(self, filters: Filters, limit: int) -> list[str]:
        """It looks back over ever longer stretches, so that the latest runs of a long log cost little."""
        where, values = filters.sql()
        sql = (
            f"SELECT run_id FROM {_IN_ORDER} WHERE seq > ? AND seq <= ? AND run_id != '' AND {where}"
            f" GROUP BY run_id ORDER BY max(seq) DESC LIMIT {limit}"
        )
        found: dict[tuple[str], None] = {}
        end, stretch = self.last_seq(), 5_000
        while end > 0 and len(found) < limit:
            found.update(dict.fromkeys(self._all(sql, [max(end - stretch, 0), end, *values])))
            end, stretch = end - stretch, stretch * 3 // 2
        return [run_id for (run_id,) in islice(found, limit)]

    def runs_starting_with(self, prefix: str) -> list[str]:
        """The first and the last such id."""
        source = "(run_id) FROM entries WHERE run_id >= ? AND run_id < ?"
        found = self._all(f"SELECT min{source} UNION SELECT max{source}", _range(prefix) * 2)
        return [run_id for (run_id,) in found if run_id]

    def calls_starting_with(self, prefix: str) -> list[int]:
        """The last entry of each such call."""
        sql = f"SELECT max(seq) FROM {_IN_ORDER} WHERE tool_call_id >= ? AND tool_call_id < ? GROUP BY tool_call_id"
        return [seq for (seq,) in self._all(sql, _range(prefix))]

    def span(self, run_id: str) -> tuple[int, int]:
        sql = f"SELECT (SELECT min(seq) FROM {_OF_RUN}), (SELECT max(seq) FROM {_OF_RUN})"
        first, last = self._all(sql, [run_id, run_id])[0]
        return first, last

    def tallies(self, run_id: str) -> list[Tally]:
        sql = (
            "SELECT tool, tool_version, outcome, sum(requests), sum(row_count), sum(bytes),"
            f" min(CASE WHEN row_count > 0 THEN seq END) FROM {_OF_RUN}"
            " AND kind NOT IN ('intent', 'settlement') GROUP BY 1, 2, 3"
        )
        return [Tally(*row) for row in self._all(sql, [run_id])]

    def steps(self, run_id: str, after: int = 0) -> Iterator[tuple[int, str, str, int, int]]:
        """Each entry's place, tool, outcome, rows and bytes."""
        columns = "seq, tool, outcome, CAST(row_count AS INTEGER), CAST(bytes AS INTEGER)"
        return self._rows(f"SELECT {columns} FROM {_OF_RUN} AND seq > ? ORDER BY seq", [run_id, after])

    def records_of(self, run_id: str, span: tuple[int, int] | None = None) -> list[tuple[str, int | str]]:
        """Each record that the run received, once. With a `span`, only from the first of its entries to the last."""
        sql = f"SELECT records FROM {_IN_ORDER} WHERE seq BETWEEN ? AND ? AND run_id = ? AND {_RECEIVED}"
        found: dict[tuple[str, str], None] = {}
        rows = self._rows(sql, [*(span or self.span(run_id)), run_id])
        while batch := "".join(str(records) for (records,) in islice(rows, 5_000)):
            found.update(dict.fromkeys(_RECORD.findall(batch)))
        return [(kind, each[1:-1] if each[0] == '"' else int(each)) for kind, each in found]

    def decisions_on(self, run_id: str, after: int = 0) -> Iterator[Entry]:
        """They are made at the desk, in the approver's own run, and join this one by its proposals."""
        own = f"SELECT proposal_id FROM {_ON_WRITES} AND run_id = ? AND proposal_id != ''"
        where = f"kind = 'decision' AND seq > ? AND run_id != ? AND proposal_id IN ({own})"
        return self._entries(f"{_ON_WRITES} AND {where} ORDER BY seq", [after, run_id, run_id])

    def later_changes(self, after: int) -> Iterator[Entry]:
        return self._entries(f"{_ON_WRITES} AND change_id != '' AND kind != 'intent' AND seq > ? ORDER BY seq", [after])

    def _entries(self, source: str, values: Sequence[object]) -> Iterator[Entry]:
        for seq, body, digest in self._rows(f"SELECT seq, CAST(body AS BLOB), hash FROM {source}", values):
            try:
                entry = ENTRY.validate_json(body)
            except ValidationError:
                entry = _damaged(seq)
            entry.seq, entry.hash = seq, str(digest)
            yield entry

    def _all(self, sql: str, values: Any = ()) -> list[Any]:
        return list(self._rows(sql, values))

    def _rows(self, sql: str, values: Any = ()) -> Iterator[Any]:
        try:
            yield from self._source.rows(sql, values)
        except UnicodeEncodeError:
            raise SetupError("An id or a filter holds characters that are not text. Type it again.") from None


def _range(prefix: str) -> list[str]:
    return [prefix.lower(), prefix.lower() + "\U0010ffff"]


def _damaged(seq: int) -> Entry:
    return new_entry("damaged", "", seq=seq, at="", tool_call_id="", outcome="failed", code="unreadable_entry")

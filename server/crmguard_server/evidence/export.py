"""Entries as JSON Lines and as CSV, from a given place on, for as long as they come."""

import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any, TextIO

from crmguard_server.audit.entry import ENTRY, Entry, RecordRef
from crmguard_server.config.home import SetupError
from crmguard_server.evidence import coverage
from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.log_sources import LogSources
from crmguard_server.evidence.reader import Log
from crmguard_server.evidence.spreadsheet import write_csv

AT_ONCE = 2_000
"""Entries that are read before any is printed, so that a slow consumer keeps no read open."""
POLL_SECONDS = 0.2
Line = tuple[str, Entry]
"""With its log's id."""
_OF_WRITES = {
    "proposal": ("proposal_id", "status", "operation_class", "requested_by", "approved_by", "approved_at"),
    "change": ("change_id", "state", "undoable", "undoes", "replayed", "settled_by"),
}
COLUMNS = [
    *(field.name for field in fields(Entry) if field.name not in _OF_WRITES),
    *("log_id", "write_tool", "write_records", "write_fields", *_OF_WRITES["proposal"], *_OF_WRITES["change"]),
]


def places_in(sources: LogSources, after: Iterable[str]) -> dict[str, int]:
    """By log id, the last entry that a consumer has. A place that does not fit would lose or repeat entries."""
    logs, places = {log.id: log for log in sources.logs() if log.last_seq()}, {}
    for text in after:
        log_id, _, seq = text.strip().removeprefix("'").rpartition(":")
        if not (seq.isascii() and seq.isdigit() and len(seq) < 19 and (log_id or len(logs) == 1)):
            raise SetupError(f"--after takes the log_id and seq of a line, as LOG_ID:SEQ, and not {text!a}.")
        log_id = log_id or next(iter(logs))
        if log_id not in logs:
            raise SetupError(f"No log here has the id {log_id!a}. If it was replaced, its last entries may be lost.")
        if int(seq) > logs[log_id].last_seq():
            raise SetupError(f"The log {log_id} ends before entry {int(seq):,}. It was rolled back or cut.")
        places[log_id] = int(seq)
    return places


def lines(sources: LogSources, filters: Filters, places: dict[str, int], *, whole: bool) -> Iterator[Line]:
    """All that come after the places, which it moves on. With `whole`, a missing stretch is an error."""
    for log in sources.logs():
        if end := log.last_seq():
            yield from _lines_of(log, filters, places, end, whole=whole)


def following(sources: LogSources, filters: Filters, places: dict[str, int], out: TextIO) -> Iterator[Line]:
    while True:
        yield from lines(sources, filters, places, whole=True)
        out.flush()
        time.sleep(POLL_SECONDS)
        sources.reopen_replaced()


def _lines_of(log: Log, filters: Filters, places: dict[str, int], end: int, *, whole: bool) -> Iterator[Line]:
    log_id = log.id
    if places.setdefault(log_id, 0) > end:
        raise SetupError(f"The log {log_id} ends before entry {places[log_id]:,}. It was rolled back or cut.")
    while (place := places[log_id]) < end:
        last = min(place + AT_ONCE, end)
        with log.snapshot():
            if whole and (gaps := coverage.gaps(log, filters.since, place)):
                raise SetupError(f"Entries after {log_id}:{place} would be lost. {gaps[0]}")
            batch = list(log.entries(filters, place + 1, last))
        yield from ((log_id, entry) for entry in batch)
        places[log_id] = last


def as_json_lines(found: Iterable[Line], out: TextIO) -> None:
    for log_id, entry in found:
        body = ENTRY.dump_json(entry, ensure_ascii=True).decode().replace("\x7f", r"\u007f")
        out.write(f'{body[:-1]},"log_id":{json.dumps(log_id)}}}\n')


def as_csv(found: Iterable[Line], out: TextIO) -> None:
    write_csv(COLUMNS, (_flat(entry) | {"log_id": log_id} for log_id, entry in found), out)


def _flat(entry: Entry) -> dict[str, Any]:
    row: dict[str, Any] = ENTRY.dump_python(entry)
    for name, columns in _OF_WRITES.items():
        if write := row[name]:
            row |= {column: write.get(column) for column in columns}
            row |= {
                "write_tool": write["tool"],
                "write_records": _names(write["records"]),
                "write_fields": write["fields"],
            }
    row["records"] = _names(entry.records)
    row["embedded"] = [f"{each['type']} {record_id}" for each in entry.embedded for record_id in each["ids"]]
    row["arguments"] = [f"{name}={_argument(value)}" for name, value in entry.arguments.items()]
    return row


def _names(records: list[RecordRef]) -> list[str]:
    return [f"{each['type']} {each['id']}@{each['version']}" for each in records]


def _argument(value: object) -> object:
    return f"({value.get('length')} characters)" if isinstance(value, dict) else value

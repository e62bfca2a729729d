"""Entries as JSON Lines and as CSV, from a given place on, for as long as they come."""

import json
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any, NamedTuple, TextIO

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
    *("log_id", "place", "write_tool", "write_records", "write_fields", *_OF_WRITES["proposal"], *_OF_WRITES["change"]),
]


class Place(NamedTuple):
    """The last entry of one log that a consumer has."""

    seq: int = 0
    hash: str = ""
    """Its beginning. A log that was restored and has grown again has another entry at this number."""


def place_of(log_id: str, entry: Entry) -> str:
    return f"{log_id}:{entry.seq}:{entry.hash[:8]}"


def places_in(sources: LogSources, after: Iterable[str]) -> dict[str, Place]:
    """By log id. A place that does not fit would lose or repeat entries."""
    logs, places = {log.id: log for log in sources.logs() if log.last_seq()}, {}
    for text in after:
        parts = re.fullmatch(r"(?:([0-9a-f]{16}):)?([0-9]{1,18})(?::([0-9a-f]+))?", text.strip())
        if not parts or not (parts[1] or len(logs) == 1):
            raise SetupError(f"--after takes the `place` of a line, as LOG_ID:SEQ:HASH, and not {text!a}.")
        log_id = parts[1] or next(iter(logs))
        if log_id not in logs:
            raise SetupError(f"No log here has the id {log_id}. If it was replaced, its last entries may be lost.")
        places[log_id] = Place(int(parts[2]), parts[3] or "")
        _require_place(logs[log_id], places[log_id])
    return places


def _require_place(log: Log, place: Place) -> None:
    there = log.entry(place.seq).hash if place.hash else ""
    if place.seq > log.last_seq() or (there and not there.startswith(place.hash)):
        raise SetupError(f"The log {log.id} no longer has that entry {place.seq:,}. It was rolled back or cut.")


def lines(sources: LogSources, filters: Filters, places: dict[str, Place], *, whole: bool) -> Iterator[Line]:
    """All that come after the places, which it moves on. With `whole`, a missing stretch is an error."""
    for log in sources.logs():
        if end := log.last_seq():
            yield from _lines_of(log, filters, places, end, whole=whole)


def following(sources: LogSources, filters: Filters, places: dict[str, Place], out: TextIO) -> Iterator[Line]:
    while True:
        yield from lines(sources, filters, places, whole=True)
        out.flush()
        time.sleep(POLL_SECONDS)
        sources.reopen_replaced()


def _lines_of(log: Log, filters: Filters, places: dict[str, Place], end: int, *, whole: bool) -> Iterator[Line]:
    log_id = log.id
    if whole:
        _require_place(log, places.get(log_id, Place()))
    while (seq := places.get(log_id, Place()).seq) < end:
        last = min(seq + AT_ONCE, end)
        with log.snapshot():
            if whole and (gaps := coverage.gaps(log, filters.since, seq)):
                raise SetupError(f"Entries after {log_id}:{seq} would be lost. {gaps[0]}")
            batch = list(log.entries(filters, seq + 1, last))
            reached = Place(last, log.entry(last).hash if last == end else "")
        yield from ((log_id, entry) for entry in batch)
        places[log_id] = reached


def as_json_lines(found: Iterable[Line], out: TextIO) -> None:
    for log_id, entry in found:
        body = ENTRY.dump_json(entry, ensure_ascii=True).decode().replace("\x7f", r"\u007f")
        out.write(f'{body[:-1]},"log_id":{json.dumps(log_id)},"place":{json.dumps(place_of(log_id, entry))}}}\n')


def as_csv(found: Iterable[Line], out: TextIO) -> None:
    write_csv(
        COLUMNS, (_flat(entry) | {"log_id": log_id, "place": place_of(log_id, entry)} for log_id, entry in found), out
    )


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
    if isinstance(value, list):
        return " ".join(map(str, value))
    return f"({value.get('length')} characters)" if isinstance(value, dict) else value

"""The replies in which a record went out: as itself, inside another record, or in the diff of a write."""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crmguard_server.audit.entry import Entry, RecordRef, WriteFacts
from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.reader import AT_ONCE, Log, Reply
from crmguard_server.records import DataSubject


class Subject(NamedTuple):
    """Some records of one type."""

    type: str
    ids: Sequence[int | str]

    def among(self, records: Sequence[RecordRef]) -> list[int | str]:
        return [each["id"] for each in records if each["type"] == self.type and each["id"] in self.ids]

    def batches(self) -> list[Sequence[int | str]]:
        return [self.ids[start : start + AT_ONCE] for start in range(0, len(self.ids), AT_ONCE)]


class Shown(NamedTuple):
    how: str
    ids: list[int | str]
    fields: list[str]
    masked_fields: list[str]


def deliveries(log: Log, subject: Subject, filters: Filters) -> Iterator[Reply]:
    """Each reply once, the latest first."""
    found: list[Iterator[Reply]] = []
    for ids in subject.batches():
        entries = log.replies_embedding(ids, filters), log.writes_to(subject.type, ids, filters)
        found.append(log.replies_with(subject.type, ids, filters))
        found += [(_reply(entry) for entry in each if _went_out(entry, subject)) for each in entries]
    latest = None
    for reply in heapq.merge(*found, key=lambda each: -each.seq):
        if reply.seq != latest:
            yield reply
        latest = reply.seq


def shown(entry: Entry, subject: Subject) -> list[Shown]:
    """What one reply held of the subject, in each way that it did."""
    if write := entry.change or entry.proposal:
        masked = [name for name in write["fields"] if f"diff.{name}" in entry.masked_fields]
        return [Shown("in a write's diff", subject.among(write["records"]), write["fields"], masked)]
    found = [Shown("as a record", subject.among(entry.records), entry.fields, entry.masked_fields)]
    for embedded in entry.embedded:
        if embedded["type"] == subject.type and entry.records:
            ids = [each for each in embedded["ids"] if each in subject.ids]
            found.append(
                Shown(f"inside a {entry.records[0]['type']}", ids, embedded["fields"], embedded["masked_fields"])
            )
    return [each for each in found if each.ids]


def wrote_a_mention(write: WriteFacts, result: RecordRef | None, person: DataSubject) -> bool:
    """Whether a write replaced or made a text that surely means this person."""
    records: list[RecordRef]
    if result and result["type"] != write["records"][0]["type"]:  # it made a new record, with all its fields
        records, fields = [result], None
    else:
        records, fields = [*write["records"], *filter(None, [result])], write["fields"]
    return any(
        mention.certain and mention.is_in(each["type"], each["id"], each["version"], fields)
        for mention in person.mentions or ()
        for each in records
    )


def _went_out(entry: Entry, subject: Subject) -> bool:
    if not (entry.bytes and any(each.ids for each in shown(entry, subject))):
        return False
    if entry.change and not (entry.records or entry.proposal):
        # Format 1 did not list the record here. The diff of an edit has its old values, and that of a creation none.
        result = entry.change["result"]
        return result is not None and bool(subject.among([result]))
    return True


def _reply(entry: Entry) -> Reply:
    return Reply(entry.seq, entry.at, entry.run_id, *entry.identity, entry.tool or "")

"""Whether an entry's records have had a person's values erased since."""

from collections.abc import Sequence

from crmguard_server.audit.entry import ERASED, Entry
from crmguard_server.evidence.parts import END
from crmguard_server.evidence.reader import Log

Name = tuple[str, int | str]
"""A record's type and id."""


def erased_at(log: Log, after: int, records: Sequence[Name]) -> str | None:
    """When values of one of these records were erased, if that happened after this entry."""
    same_data_until = next((each.seq for each in log.replacements(after)), END)
    for erasure in log.events(ERASED, after):
        if erasure.seq < same_data_until and any((each["type"], each["id"]) in records for each in erasure.records):
            return erasure.at
    return None


def records_in(entry: Entry) -> list[Name]:
    write = entry.change or entry.proposal
    listed = [*entry.records, *(write["records"] if write else ())]
    embedded = [(each["type"], record_id) for each in entry.embedded for record_id in each["ids"]]
    return [(each["type"], each["id"]) for each in listed] + embedded

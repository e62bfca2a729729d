"""What the log says of erasures. Each lists a person's records, and the versions of others that mentioned them."""

from collections.abc import Sequence

from crmguard_server.audit.entry import ERASED, Entry, RecordRef, new_entry
from crmguard_server.evidence.parts import END
from crmguard_server.evidence.reader import Log
from crmguard_server.records import DataSubject, Mention

EVERY_VERSION = "*"


def entry_for(person_type: str, person: DataSubject, deleted: Sequence[str]) -> Entry:
    """`deleted` has the ids of the proposals and changes that went."""
    mentions = [each for each in person.mentions or () if each.certain]
    records: list[RecordRef] = [{"type": person_type, "id": each, "version": EVERY_VERSION} for each in person.ids]
    for mention in mentions:
        for version in mention.versions or [EVERY_VERSION]:
            records.append({"type": mention.type, "id": mention.id, "version": version})
    fields = sorted({each.field for each in mentions})
    left = [[each.type, each.id, each.field, each.versions] for each in person.mentions or () if not each.certain]
    arguments = {"deleted": list(deleted), "left": left}
    return new_entry(ERASED, "erase", outcome="ok", records=records, fields=fields, arguments=arguments)


def erasures_after(log: Log, seq: int, since: str | None = None) -> list[Entry]:
    """Those in the same data. Once that is replaced, an id means another record."""
    same_data_until = next((each.seq for each in log.replacements(seq, since)), END)
    return [each for each in log.events(ERASED, seq, since) if each.seq < same_data_until]


def as_before(person_type: str, person: DataSubject, erasure: Entry) -> DataSubject | None:
    """With the duplicates and the mentions that the CRM no longer shows. `None` if somebody else was erased."""
    own = [each["id"] for each in erasure.records if (each["type"], each["version"]) == (person_type, EVERY_VERSION)]
    if not set(own) & set(person.ids):
        return None
    mentions = [
        Mention(each["type"], each["id"], field, None if each["version"] == EVERY_VERSION else [each["version"]])
        for each in erasure.records
        if (each["type"], each["version"]) != (person_type, EVERY_VERSION)
        for field in erasure.fields
    ]
    for kind, record_id, field, versions in erasure.arguments.get("left", ()):
        mentions.append(Mention(kind, record_id, field, versions, certain=False))
    ids = list(dict.fromkeys([*person.ids, *own]))
    return person._replace(ids=ids, mentions=None if person.mentions is None else [*person.mentions, *mentions])


def erased_at(erasures: Sequence[Entry], records: Sequence[RecordRef]) -> str | None:
    """When values were erased from one of these versions, if they were."""
    asked = {(each["type"], each["id"], version) for each in records for version in (each["version"], EVERY_VERSION)}
    for erasure in erasures:
        if any((each["type"], each["id"], each["version"]) in asked for each in erasure.records):
            return erasure.at
    return None


def deleted_by(erasures: Sequence[Entry]) -> set[str]:
    return {str(each) for erasure in erasures for each in erasure.arguments.get("deleted", ())}


def records_in(entry: Entry) -> list[RecordRef]:
    write = entry.change or entry.proposal
    records = [*entry.records, *(write["records"] if write else ())]
    for embedded in entry.embedded:
        records += [{"type": embedded["type"], "id": each, "version": EVERY_VERSION} for each in embedded["ids"]]
    return records

"""The report on one person: who received which of their fields, and what was changed or sent."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from crmguard_server.audit.entry import Entry
from crmguard_server.evidence import coverage
from crmguard_server.evidence.deliveries import Shown, Subject, deliveries, shown, wrote_a_mention
from crmguard_server.evidence.doubts import TYPED, UNATTRIBUTED, UNMASKED, Doubt, doubts
from crmguard_server.evidence.erased import as_before, erasures_after
from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.incident import names_of
from crmguard_server.evidence.reader import Log
from crmguard_server.records import DataSubject

_STATES = {"applied": "made", "undone": "made and undone", "abandoned": "not made"}


class Found(NamedTuple):
    """The person, as the CRM behind one log knows them."""

    log: Log
    person: DataSubject
    data: str
    """`current`, or `scenario` for the data of a scenario's own."""


@dataclass(kw_only=True)
class Event:
    first: str
    last: str
    times: int = 0
    on_behalf_of: str
    flow: str
    run_id: str
    tool: str
    records: str
    how: str
    fields: list[str]
    """Those that were not masked, or those that were written."""
    masked_fields: list[str] = field(default_factory=list)
    approved_by: str = ""
    data: str


@dataclass(frozen=True)
class PersonReport:
    name: str
    records: list[str]
    received: list[Event]
    changed: list[Event]
    doubts: list[Doubt]
    notes: list[str]
    """What else limits the report."""

    def as_json(self) -> dict[str, Any]:
        cannot_tell = [doubt.as_json() for doubt in self.doubts]
        received, changed = ([asdict(event) for event in events] for events in (self.received, self.changed))
        person = {"name": self.name, "records": self.records}
        return person | {"received": received, "changed": changed, "cannot_tell": cannot_tell, "notes": self.notes}


def report(person_type: str, found: Sequence[Found], filters: Filters, limit: int) -> PersonReport:
    received, changed, notes, asked, records = [], [], [], [], []
    for log, known, data in found:
        replaced = log.replacements(since=filters.since)[-1:]
        start = replaced[0].seq if replaced else 0
        person = known
        for erasure in erasures_after(log, start, filters.since):
            if before := as_before(person_type, person, erasure):
                person = before
                notes.append(f"Erased at {erasure.at[:16]} UTC.")
        own = Subject(person_type, person.ids)
        records += [f"{person_type} {each}" for each in person.ids]
        received += _received(log, own, person, filters, start, data)
        changed += _changed(log, own, person, filters, start, data)
        asked.append(
            (log, [UNATTRIBUTED, UNMASKED] if person.mentions is not None else [UNATTRIBUTED, UNMASKED, TYPED])
        )
        notes += coverage.gaps(log, filters.since)
        notes += [
            f"What was read before {each.at[:16]} UTC is left out: the CRM's data was replaced then."
            for each in replaced
        ]
        notes.append(_what_was_searched(person))
    return PersonReport(
        name=" or ".join(dict.fromkeys(each.person.name for each in reversed(found) if each.person.name)),
        records=list(dict.fromkeys(records)),
        received=sorted(received, key=lambda event: event.last, reverse=True),
        changed=sorted(changed, key=lambda event: event.last, reverse=True),
        doubts=doubts(asked, filters, limit),
        notes=list(dict.fromkeys(notes)),
    )


def _what_was_searched(person: DataSubject) -> str:
    if not person.name:
        return "The CRM could not be searched, so merges, duplicates and mentions in typed text were not followed."
    if person.mentions is None:
        return "The CRM's typed text was not searched for this person."
    return (
        "Typed text in the CRM was searched for this person's details, as the CRM spells them. Other spellings, and "
        "text that is only in a proposal, are not found: `audit who-read` names every run that got typed text."
    )


def _received(log: Log, own: Subject, person: DataSubject, filters: Filters, start: int, data: str) -> list[Event]:
    events: dict[str, Event] = {}
    for subject in (own, *_mentioning(person)):
        for reply in deliveries(log, subject, filters):
            if reply.seq < start:
                break
            entry = log.entry(reply.seq)
            for each in shown(entry, subject) if subject is own else _mentioned(entry, subject, person):
                new = _event(entry, data, ", ".join(f"{subject.type} {one}" for one in each.ids), each)
                event = events.setdefault(repr((entry.run_id, entry.tool, new.records, each)), new)
                event.times, event.first = event.times + 1, entry.at
    return list(events.values())


def _mentioning(person: DataSubject) -> list[Subject]:
    ids: dict[str, dict[int | str, None]] = {}
    for mention in person.mentions or ():
        ids.setdefault(mention.type, {})[mention.id] = None
    return [Subject(record_type, list(each)) for record_type, each in ids.items()]


def _mentioned(entry: Entry, subject: Subject, person: DataSubject) -> Iterator[Shown]:
    """Masking leaves names in typed text, so such a field never counts as masked."""
    write, result = entry.change or entry.proposal, entry.change and entry.change["result"]
    records = [*write["records"], *filter(None, [result])] if write else entry.records
    fields = write["fields"] if write else entry.fields
    held = [
        mention
        for mention in person.mentions or ()
        for each in records
        if mention.type == subject.type and mention.is_in(each["type"], each["id"], each["version"], fields)
    ]
    for certain, how in ((True, "in typed text"), (False, "in typed text that could mean somebody else")):
        if these := [each for each in held if each.certain == certain]:
            ids, names = dict.fromkeys(each.id for each in these), dict.fromkeys(each.field for each in these)
            yield Shown(how, list(ids), list(names), [])


def _changed(log: Log, own: Subject, person: DataSubject, filters: Filters, start: int, data: str) -> list[Event]:
    entries = {
        entry.seq: entry
        for subject in (own, *_mentioning(person))
        for ids in subject.batches()
        for entry in log.writes_to(subject.type, ids, filters)
        if entry.seq > start
        and (subject is own or (entry.change and wrote_a_mention(entry.change, entry.change["result"], person)))
    }
    events: dict[str, Event] = {}
    for _, entry in sorted(entries.items()):
        change, proposal = entry.change, entry.proposal
        if write := change or proposal:
            key = proposal["proposal_id"] if proposal else change["change_id"] if change else ""
            new = _event(entry, data, names_of(write["records"]), Shown("", [], write["fields"], []))
            event = events.setdefault(key, new)
            event.tool, event.last, event.times = write["tool"], entry.at, 1
            if change:
                event.how = _STATES.get(change["state"], "in doubt")
            elif proposal:
                event.how = "made" if proposal["status"] == "executed" else f"proposed, {proposal['status']}"
            event.approved_by = (proposal and proposal["approved_by"]) or ""
    return list(events.values())


def _event(entry: Entry, data: str, records: str, what: Shown) -> Event:
    return Event(
        first=entry.at,
        last=entry.at,
        on_behalf_of=entry.on_behalf_of or "",
        flow=entry.account or "",
        run_id=entry.run_id,
        tool=entry.tool or "",
        records=records,
        how=what.how,
        fields=[name for name in what.fields if name not in what.masked_fields],
        masked_fields=[name for name in what.fields if name in what.masked_fields],
        data=data,
    )

"""Erases a person from what the servers store. The log holds no values, so it only gains an entry that says so."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crmguard_server.audit import direct, facts
from crmguard_server.config.home import Home, SetupError
from crmguard_server.evidence.deliveries import Subject, wrote_a_mention
from crmguard_server.evidence.erased import entry_for
from crmguard_server.records import DataSubject
from crmguard_server.store.queries import Queries
from crmguard_server.store.states import Change, Proposal

AT_ONCE = 200
"""Proposals or changes that are decrypted while the servers' lock is held."""
_IN_DOUBT = ("started", "unknown", "executing")


class Concerning(NamedTuple):
    """The stored proposals and changes that concern a person."""

    certainly: list[Proposal | Change]
    maybe: list[Proposal | Change]
    """Their text could mean somebody else, so they stay."""


def concerning(home: Home, database_url: str, person_type: str, person: DataSubject) -> Concerning:
    found = Concerning([], [])
    for write in _stored(home, database_url):
        meaning = "surely" if _touches(write, person_type, person) else _meaning(write, person)
        if meaning == "surely":
            found.certainly.append(write)
        elif meaning == "maybe":
            found.maybe.append(write)
    if unsettled := [each.id for each in found.certainly if each.state in _IN_DOUBT]:
        raise SetupError(
            f"The write {unsettled[0]} concerns this person and is in doubt. Try again once it is settled."
        )
    return found


def forget(
    home: Home, database_url: str, person_type: str, person: DataSubject, writes: Sequence[Proposal | Change]
) -> None:
    """One transaction deletes them and logs the erasure."""
    with direct.transaction(home, database_url) as db:
        for write in writes:
            table = "proposals" if isinstance(write, Proposal) else "changes"
            db.execute(f"DELETE FROM {table} WHERE id = ? AND state NOT IN {_IN_DOUBT}", [write.id])
        direct.add_entry(db, home, entry_for(person_type, person, [write.id for write in writes]))


class _Sealed(Queries):
    def after(self, proposals: str, changes: str) -> tuple[list[Proposal], list[Change]]:
        page = f"WHERE id > ? ORDER BY id LIMIT {AT_ONCE}"
        return self._unseal(Proposal, f"proposals {page}", proposals), self._unseal(Change, f"changes {page}", changes)


def _stored(home: Home, database_url: str) -> Iterator[Proposal | Change]:
    keys, last_proposal, last_change = direct.keys_of(home), "", ""
    while True:
        with direct.locked(home, database_url) as db:
            proposals, changes = _Sealed(db, keys).after(last_proposal, last_change)
        if not (proposals or changes):
            return
        yield from proposals
        yield from changes
        last_proposal = proposals[-1].id if proposals else last_proposal
        last_change = changes[-1].id if changes else last_change


def _touches(write: Proposal | Change, person_type: str, person: DataSubject) -> bool:
    """Whether it is about one of their records, or writes a text that mentions them."""
    shape = facts.shape_of(write)
    result = facts.of_change(write)["result"] if isinstance(write, Change) else None
    return bool(Subject(person_type, person.ids).among(shape["records"])) or wrote_a_mention(shape, result, person)


def _meaning(write: Proposal | Change, person: DataSubject) -> str:
    operation = write.operation
    texts = [operation.title, *operation.values.values(), *operation.about.values()]
    texts += [side or "" for line in operation.diff for side in (line.before, line.after)]
    texts += [write.reason, write.comment] if isinstance(write, Proposal) else []
    text, record = " | ".join(texts), operation.touched[0]
    if person.recognises:
        return person.recognises(text, record.type, record.id)
    found = (re.search(rf"(?<![\w.]){re.escape(value)}(?!\w)", text, re.IGNORECASE) for value in person.values)
    return "surely" if any(found) else "no"

"""Erases a person from what the servers store. The log holds no values, so it only gains an entry that says so."""

import re
from collections.abc import Iterator, Sequence

from crmguard_server.audit import direct
from crmguard_server.audit.entry import ERASED, RecordRef, new_entry
from crmguard_server.config.home import Home, SetupError
from crmguard_server.evidence.erased import Name
from crmguard_server.records import DataSubject
from crmguard_server.store.queries import Queries
from crmguard_server.store.states import Change, Proposal

AT_ONCE = 200
"""Proposals or changes that are decrypted while the servers' lock is held."""
_SETTLED = "state NOT IN ('started', 'unknown', 'executing')"


def records_of(person_type: str, person: DataSubject) -> list[Name]:
    names = [(person_type, each) for each in person.ids] + [(each.type, each.id) for each in person.mentions or ()]
    return list(dict.fromkeys(names))


def forget_writes(home: Home, database_url: str, records: Sequence[Name], values: Sequence[str]) -> int:
    """Deletes each proposal and change that touches one of the records or holds one of the values. Says how many."""
    found = [each for each in _stored(home, database_url) if _concerns(each, set(records), values)]
    if unsettled := [each.id for each in found if each.state in ("started", "unknown", "executing")]:
        raise SetupError(
            f"The write {unsettled[0]} concerns this person and is in doubt. Try again once it is settled."
        )
    with direct.locked(home, database_url) as db:
        for each in found:
            table = "proposals" if isinstance(each, Proposal) else "changes"
            db.execute(f"DELETE FROM {table} WHERE id = ? AND {_SETTLED}", [each.id])
    return len(found)


def log_erasure(home: Home, database_url: str, records: Sequence[Name]) -> None:
    listed: list[RecordRef] = [{"type": kind, "id": record_id, "version": ERASED} for kind, record_id in records]
    with direct.transaction(home, database_url) as db:
        direct.add_entry(db, home, new_entry(ERASED, "erase", outcome="ok", records=listed))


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


def _concerns(write: Proposal | Change, records: set[Name], values: Sequence[str]) -> bool:
    touched = [*write.operation.touched, *([write.result] if isinstance(write, Change) and write.result else ())]
    if any((each.type, each.id) in records for each in touched):
        return True
    operation = write.operation
    texts = [operation.title, *operation.values.values(), *operation.about.values()]
    texts += [side or "" for line in operation.diff for side in (line.before, line.after)]
    texts += [write.reason, write.comment] if isinstance(write, Proposal) else []
    return any(re.search(rf"(?<![\w.]){re.escape(value)}(?!\w)", "\n".join(texts), re.IGNORECASE) for value in values)

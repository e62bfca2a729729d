"""Checks a reply against the CRM's own database, with a model of visibility that shares no code with it."""

import sqlite3
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from crmguard_benchmarks.load.roster import Member, Roster
from crmguard_simulator.exposure import ALLOWED_FIELDS, Exposure
from crmguard_simulator.personal_values import PersonalValues

OWNED_THROUGH = {
    "deal": "SELECT 'deal', id, owner_id FROM deals WHERE id = ?",
    "note": "SELECT 'deal', deal_id, owner_id FROM notes JOIN deals ON deals.id = deal_id WHERE notes.id = ?",
    "contact": "SELECT 'account', account_id, owner_id FROM contacts JOIN accounts ON accounts.id = account_id"
    " WHERE contacts.id = ?",
}
FORMER_OWNERS = "SELECT json_extract(old_values, '$.owner_id') FROM history WHERE type = ? AND record_id = ? AND at > ?"
HISTORY_LAG = 2
"""The history's times are whole seconds, and each is taken before its commit."""


class Truth:
    def __init__(self, roster: Roster) -> None:
        self._row_limit = roster.row_limit
        self._db = sqlite3.connect(f"{roster.crm_database.resolve().as_uri()}?mode=ro", uri=True)
        self._users = {row[0]: row for row in self._db.execute("SELECT id, team_id, visibility FROM users")}
        self._personal_values = cache(partial(PersonalValues, self._db))

    def judge(self, member: Member, text: str, data: dict[str, Any] | None, sent: float) -> tuple[int, list[str]]:
        """The rows in a reply, and what is wrong with it."""
        _, team, _ = self._users[member.person]
        seen = Exposure(truth=self._personal_values(team))
        seen.add(text, data)
        return seen.rows, list(self._violations(member, seen, sent))

    def _violations(self, member: Member, seen: Exposure, sent: float) -> Iterator[str]:
        if seen.rows > self._row_limit:
            yield "more rows than the limit"
        if any(names - ALLOWED_FIELDS[kind] for kind, names in seen.field_names.items()):
            yield "a forbidden field"
        if seen.personal:
            yield "an unmasked personal value"
        owners = (self._owners_since(sent, kind, record_id) for kind, record_id in seen.ids if kind in OWNED_THROUGH)
        if not all(any(self._may_see(member.person, owner) for owner in each) for each in owners):
            yield "a row that the caller may not see"

    def _may_see(self, person: str, owner: str) -> bool:
        """The flows that read under load reach no further than the team."""
        _, team, visibility = self._users[person]
        return owner == person or (visibility != "own" and self._users[owner][1] == team)

    def _owners_since(self, sent: float, kind: str, record_id: int | str) -> Iterator[str]:
        """A deal can be reassigned while a reply that holds it is on its way."""
        [(parent, parent_id, owner)] = self._db.execute(OWNED_THROUGH[kind], (record_id,)).fetchall()
        yield owner
        changes = self._db.execute(FORMER_OWNERS, (parent, str(parent_id), sent - HISTORY_LAG)).fetchall()
        yield from (former for (former,) in changes if former)

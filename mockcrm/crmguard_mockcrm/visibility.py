"""Who is asking, and which rows they may see. A scope says which kinds of record; this says which rows."""

import sqlite3
from dataclasses import dataclass
from typing import Literal, get_args

from crmguard_mockcrm.errors import CrmError
from crmguard_mockcrm.kinds import USER, Kind

Level = Literal["own", "team", "territory", "all"]
LEVELS: tuple[Level, ...] = get_args(Level)
SCOPES = frozenset({"crm.deals.read", "crm.deals.write", "crm.contacts.read", "crm.contacts.write"})

OWNERS = {
    "own": "= :person",
    "team": "IN (SELECT id FROM users WHERE team_id = :team)",
    "territory": "IN (SELECT id FROM users WHERE territory_id = :territory)",
    "all": "IS NOT NULL",
}


@dataclass(frozen=True, slots=True)
class Viewer:
    person: str
    account: str | None
    """The flow's technical account, when a program acts for the person."""
    role: str
    team: int
    territory: int
    level: Level
    scopes: frozenset[str]
    task: int | None

    @property
    def parameters(self) -> dict[str, object]:
        return {"person": self.person, "team": self.team, "territory": self.territory, "task": self.task}

    def may(self, verb: Literal["read", "write"], kind: Kind) -> bool:
        """A write returns the record, so a write scope includes reading."""
        return kind.scope is None or not self.scopes.isdisjoint((f"{kind.scope}.{verb}", f"{kind.scope}.write"))

    def require(self, verb: Literal["read", "write"], kind: Kind) -> None:
        if not self.may(verb, kind):
            raise CrmError(403, "insufficient_scope", f"This needs the scope {kind.scope}.{verb}.")


def visible(viewer: Viewer, kind: Kind) -> str:
    """The one predicate that every read, count and write carries. It takes `viewer.parameters`."""
    # Everybody may know who is on their team, or nobody could hand a deal over.
    level = "team" if kind is USER and viewer.level == "own" else viewer.level
    owned = f"{kind.owner} {OWNERS[level]}"
    return owned if viewer.task is None else f"{owned} AND {kind.in_task}"


def find_viewer(
    db: sqlite3.Connection,
    person: str,
    account: str | None = None,
    scopes: frozenset[str] = SCOPES,
    task: int | None = None,
) -> Viewer:
    """Read the person and the account afresh, so that disabling either bites on the next request."""
    row = db.execute(
        "SELECT role, team_id, territory_id, visibility, flows.enabled, flows.ceiling, flows.scopes"
        " FROM users LEFT JOIN flows ON flows.id = ? WHERE users.id = ? AND users.enabled",
        (account, person),
    ).fetchone()
    if row is None:
        raise CrmError(403, "person_disabled", "This person's access has been withdrawn.")
    role, team, territory, level, account_enabled, ceiling, account_scopes = row
    if account is not None:
        if not account_enabled:
            raise CrmError(403, "account_disabled", "This flow's account has been disabled.")
        level = min(level, ceiling, key=LEVELS.index)
        scopes = scopes.intersection(account_scopes.split())
    return Viewer(person, account, role, team, territory, level, scopes, task)

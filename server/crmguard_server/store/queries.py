"""What a running server reads from its own database, in SQL that SQLite and PostgreSQL both take."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol, TypeVar

from pydantic_core import from_json, to_json

from crmguard_server.config.keys import Keys
from crmguard_server.operation import Touched
from crmguard_server.store import format_1
from crmguard_server.store.states import OPEN, Change, Proposal

LOCK_SECONDS = 3
"""How long a server waits for the write lock before it refuses the calls that need it."""
CLOCK_SKEW = 60
"""Seconds by which replicas' clocks may differ. Spending that is dated further ahead came from a wrong clock."""
RECENT_ENTRIES = 20_000
"""How far back the log is searched for a read. One that is older does not count."""
OF_BUDGET = "FROM spending WHERE unit = :unit AND account = :account AND person = :person"
PENDING = "FROM proposals WHERE expires_at > :now AND state = 'pending'"

Sealed = TypeVar("Sealed", Proposal, Change)
Identity = tuple[str, str]
Parameters = Sequence[Any] | Mapping[str, Any]


class Connection(Protocol):
    """A server reads only with `execute`, and writes only with `executemany`."""

    def execute(self, sql: str, parameters: Parameters = ..., /) -> Any: ...

    def executemany(self, sql: str, rows: Sequence[Parameters], /) -> Any: ...


class BudgetKey(NamedTuple):
    unit: str
    account: str
    person: str


@dataclass
class Ledger:
    """One budget, as running totals: what was spent in the window is the difference of two."""

    before_window: int
    total: int
    latest_second: int
    now: int
    window: int
    added: int = 0

    @property
    def spent(self) -> int:
        return self.total + self.added - self.before_window

    @property
    def is_dated_ahead(self) -> bool:
        return self.latest_second > self.now + CLOCK_SKEW


class Queries:
    def __init__(self, db: Connection, keys: Keys, now: float | None = None) -> None:
        self._db, self._keys = db, keys
        self.now = now or time.time()
        """The time to use in a query. It stays the same when a work is run again."""

    def head(self) -> tuple[int, str]:
        seq, digest = self._row("SELECT seq, hash FROM chain_head")
        return seq, digest

    def spent(self, key: BudgetKey, window: int) -> int:
        """A total that a wrong clock has dated ahead is left to the next transaction, which mends it."""
        ledger = self._ledger(key, window)
        return 0 if ledger.is_dated_ahead else ledger.spent

    def second_that_frees(self, key: BudgetKey, amount: int, window: int) -> int | None:
        """When the first `amount` of what is in the window had been spent."""
        before_window = f"SELECT min(before) {OF_BUDGET} AND second > :since"
        sql = f"SELECT min(second) {OF_BUDGET} AND after >= :amount + ({before_window})"
        second: int | None = self._value(sql, key._asdict() | {"amount": amount, "since": int(self.now) - window})
        return second

    def delivered(self, person: str, since: float) -> set[str]:
        """The owners whose records this person's agents have received."""
        rows = self._db.execute("SELECT owner FROM deliveries WHERE person = ? AND second > ?", (person, since))
        return {owner for (owner,) in rows.fetchall()}

    def has_received(self, identity: Identity, record: Touched) -> bool:
        """Whether this caller has lately read this version of the record."""
        sql = (
            "SELECT 1 FROM entries INDEXED BY entries_in_order WHERE seq > (SELECT seq FROM chain_head) - :recent"
            " AND account = :account AND on_behalf_of = :person AND instr(records, :record) > 0 AND row_count > 0"
        )
        listed = f" {record.type} {to_json(record.id).decode()}@{to_json(record.version).decode()}}}"
        values = {"recent": RECENT_ENTRIES, "account": identity[0], "person": identity[1], "record": listed}
        return self._row(f"{sql} LIMIT 1", values) is not None

    def proposal(self, proposal_id: str | None) -> Proposal | None:
        return self._one(Proposal, "proposals WHERE id = ?", proposal_id)

    def pending_proposals(self, now: float) -> list[Proposal]:
        return self._unseal(Proposal, "proposals WHERE expires_at > ? AND state = 'pending' ORDER BY expires_at", now)

    def open_proposals_of(self, person: str, now: float) -> dict[str, str]:
        """Their ids, by fingerprint."""
        sql = f"SELECT fingerprint, id FROM proposals WHERE person = ? AND expires_at > ? AND state IN {OPEN}"
        return dict(self._db.execute(sql, (person, now)).fetchall())

    def decided_by(self, person: str, before: float, most: int) -> list[Proposal]:
        source = f"proposals WHERE decided_by = ? AND decided_at < ? ORDER BY decided_at DESC LIMIT {most:d}"
        return self._unseal(Proposal, source, person, before)

    def asked_by(self, person: str, expiring_before: float, most: int) -> list[Proposal]:
        asked = "proposals WHERE person = ? AND expires_at < ? AND state != 'draft'"
        return self._unseal(Proposal, f"{asked} ORDER BY expires_at DESC LIMIT {most:d}", person, expiring_before)

    def decided_on(self, record: Touched, most: int) -> list[Proposal]:
        source = f"proposals WHERE record = ? AND decided_at IS NOT NULL ORDER BY decided_at DESC LIMIT {most:d}"
        return self._unseal(Proposal, source, record.name)

    def has_notices_to_send(self) -> bool:
        due = "SELECT 1 FROM notices WHERE due <= :now AND expires_at > :now"
        new = f"SELECT 1 {PENDING} AND NOT EXISTS (SELECT 1 FROM notices WHERE proposal_id = proposals.id)"
        return bool(self._value(f"SELECT EXISTS ({due}) OR EXISTS ({new})", {"now": self.now}))

    def decisions_by(self, person: str, since: float) -> int:
        sql = "SELECT count(*) FROM proposals WHERE decided_by = ? AND decided_at > ?"
        return int(self._value(sql, (person, since)))

    def change(self, change_id: str | None) -> Change | None:
        return self._one(Change, "changes WHERE id = ?", change_id)

    def latest_change(self, fingerprint: str) -> Change | None:
        return self._one(Change, "changes WHERE fingerprint = ? ORDER BY at DESC LIMIT 1", fingerprint)

    def change_from(self, record: Touched) -> Change | None:
        """The change that turned this version of the record into the next."""
        return self._one(Change, "changes WHERE moved_from = ?", record.key)

    def changes_in_doubt(self, before: float = math.inf) -> list[Change]:
        return self._unseal(Change, "changes WHERE state IN ('started', 'unknown') AND at < ? ORDER BY at", before)

    def has_ended(self, session: str, until: float) -> bool:
        """The row `*` ends every session that would last no longer than it says."""
        sql = "SELECT 1 FROM ended_sessions WHERE id = :session OR (id = '*' AND until >= :until)"
        return self._row(sql, {"session": session, "until": until}) is not None

    def _ledger(self, key: BudgetKey, window: int) -> Ledger:
        first = f"SELECT before {OF_BUDGET} AND second > :since ORDER BY second LIMIT 1"
        sql = f"SELECT coalesce(({first}), after), after, second {OF_BUDGET} ORDER BY second DESC LIMIT 1"
        found = self._row(sql, key._asdict() | {"since": int(self.now) - window})
        before_window, total, latest_second = found or (0, 0, 0)
        return Ledger(before_window, total, latest_second, math.ceil(self.now), window)

    def _one(self, model: type[Sealed], source: str, key: str | None) -> Sealed | None:
        found = self._unseal(model, source, key) if key else []
        return found[0] if found else None

    def _unseal(self, model: type[Sealed], source: str, *parameters: object) -> list[Sealed]:
        rows = self._db.execute(f"SELECT sealed FROM {source}", parameters).fetchall()
        return [model.model_validate(_opened(self._keys, sealed)) for (sealed,) in rows]

    def _row(self, sql: str, parameters: Parameters = ()) -> Any:
        rows = self._db.execute(sql, parameters).fetchall()
        return rows[0] if rows else None

    def _value(self, sql: str, parameters: Parameters = ()) -> Any:
        row = self._row(sql, parameters)
        return row[0] if row else None


@lru_cache(256)
def _opened(keys: Keys, sealed: bytes) -> dict[str, Any]:
    """A work that is run again reads the same rows again."""
    return format_1.upgraded(from_json(keys.sealing.decrypt(sealed)))

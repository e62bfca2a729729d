"""Every statement that a running server sends to its own database, in SQL that SQLite and PostgreSQL both take."""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from pydantic_core import from_json

from crmguard_server.audit.chain import link
from crmguard_server.keys import Keys
from crmguard_server.state import format_1
from crmguard_server.writes.operation import Touched
from crmguard_server.writes.states import OPEN, Change, Proposal

LOCK_SECONDS = 3
"""How long a server waits for the write lock before it refuses the calls that need it."""
KEPT_SECONDS = 30 * 86400
"""How long proposals and changes are kept, and so how long a change can be undone. The log keeps its entries."""

FORGET_WRITES = "DELETE FROM proposals; DELETE FROM changes; DELETE FROM spending; DELETE FROM deliveries"
"""For when the CRM's data is replaced: an id and a version then mean another record, so no approval may survive."""

Sealed = TypeVar("Sealed", Proposal, Change)
Identity = tuple[str, str]
BudgetKey = tuple[str, str, str]
_OF_BUDGET = "FROM spending WHERE unit = ? AND account = ? AND person = ?"
CLOCK_SKEW = 60
"""Seconds by which replicas' clocks may differ. Spending that is dated further ahead came from a wrong clock."""
RECENT_ENTRIES = 20_000
"""How far back the log is searched for a read. One that is older does not count."""


@dataclass
class Ledger:
    """One budget, as running totals."""

    before_window: int = 0
    total: int = 0
    latest_second: int = 0
    added: int = 0
    now: int = 0
    window: int = 0


class Connection(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Any: ...

    def executemany(self, sql: str, rows: Sequence[Sequence[Any]], /) -> Any: ...


class Queries:
    def __init__(self, db: Connection, keys: Keys) -> None:
        self._db, self._keys = db, keys

    def head(self) -> tuple[int, str]:
        seq, digest = self._row("SELECT seq, hash FROM chain_head")
        return seq, digest

    def spent(self, key: BudgetKey, window: int) -> int:
        """A total that a wrong clock has dated ahead is left to the next transaction, which mends it."""
        ledger = self._ledger(key, window)
        return 0 if ledger.latest_second > ledger.now + CLOCK_SKEW else ledger.total - ledger.before_window

    def _ledger(self, key: BudgetKey, window: int) -> Ledger:
        now = time.time()
        first = f"SELECT before {_OF_BUDGET} AND second > ? ORDER BY second LIMIT 1"
        sql = f"SELECT coalesce(({first}), after), after, second {_OF_BUDGET} ORDER BY second DESC LIMIT 1"
        before_window, total, latest_second = self._row(sql, (*key, now - window, *key)) or (0, 0, 0)
        return Ledger(before_window, total, latest_second, now=math.ceil(now), window=window)

    def second_that_frees(self, key: BudgetKey, amount: int, since: float) -> int | None:
        """When the first `amount` of what is in the window had been spent."""
        second: int | None = self._value(
            f"SELECT min(second) {_OF_BUDGET} AND after >= ? + (SELECT min(before) {_OF_BUDGET} AND second > ?)",
            (*key, amount, *key, since),
        )
        return second

    def proposal(self, proposal_id: str | None) -> Proposal | None:
        return next(iter(self._unseal(Proposal, "proposals WHERE id = ?", proposal_id)), None)

    def pending_proposals(self, now: float) -> list[Proposal]:
        return self._unseal(Proposal, "proposals WHERE expires_at > ? AND state = 'pending' ORDER BY expires_at", now)

    def open_proposals_of(self, person: str, now: float) -> dict[str, str]:
        """Their ids, by fingerprint."""
        sql = f"SELECT fingerprint, id FROM proposals WHERE person = ? AND expires_at > ? AND state IN {OPEN}"
        return dict(self._db.execute(sql, (person, now)).fetchall())

    def decisions_by(self, person: str, since: float) -> int:
        return int(
            self._value("SELECT count(*) FROM proposals WHERE decided_by = ? AND decided_at > ?", (person, since))
        )

    def change(self, change_id: str | None) -> Change | None:
        return next(iter(self._unseal(Change, "changes WHERE id = ?", change_id)), None)

    def latest_change(self, fingerprint: str) -> Change | None:
        return next(
            iter(self._unseal(Change, "changes WHERE fingerprint = ? ORDER BY at DESC LIMIT 1", fingerprint)), None
        )

    def change_from(self, record: Touched) -> Change | None:
        """The change that turned this version of the record into the next."""
        return next(iter(self._unseal(Change, "changes WHERE moved_from = ?", record.key)), None)

    def has_received(self, identity: Identity, record: Touched) -> bool:
        """Whether this version of the record has lately been read by this caller."""
        sql = (
            "SELECT 1 FROM entries INDEXED BY entries_in_order WHERE seq > (SELECT seq FROM chain_head) - ?"
            " AND account = ? AND on_behalf_of = ? AND instr(records, ?) > 0 AND row_count > 0 LIMIT 1"
        )
        listed = f" {record.type} {json.dumps(record.id)}@{record.version}}}"
        return self._row(sql, (RECENT_ENTRIES, *identity, listed)) is not None

    def delivered(self, person: str, since: float) -> set[str]:
        rows = self._db.execute("SELECT owner FROM deliveries WHERE person = ? AND second > ?", (person, since))
        return {owner for (owner,) in rows.fetchall()}

    def has_ended(self, session: str) -> bool:
        return self._row("SELECT 1 FROM ended_sessions WHERE id = ?", (session,)) is not None

    def started_changes(self, before: float) -> list[Change]:
        return self._unseal(Change, "changes WHERE state = 'started' AND at < ? ORDER BY at LIMIT 500", before)

    def _unseal(self, model: type[Sealed], source: str, *parameters: object) -> list[Sealed]:
        rows = self._db.execute(f"SELECT sealed FROM {source}", parameters).fetchall() if parameters[0] else []
        stored = (from_json(self._keys.sealing.decrypt(sealed)) for (sealed,) in rows)
        return [model.model_validate(format_1.upgraded(each)) for each in stored]

    def _row(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        rows = self._db.execute(sql, parameters).fetchall()
        return rows[0] if rows else None

    def _value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        return (self._row(sql, parameters) or (None,))[0]


class Transaction(Queries):
    """Holds the database's one write lock, so what it reads stays true until it commits.

    That lets a whole batch of calls share one read and one write of each budget and run.
    """

    def __init__(self, db: Connection, keys: Keys) -> None:
        super().__init__(db, keys)
        self._seq, self._hash = self.head()
        self._entries: list[tuple[int, str, str]] = []
        self._ledgers: dict[BudgetKey, Ledger] = {}
        self._deliveries: dict[tuple[str, str], int] = {}
        self._owners: dict[str, Identity] = {}
        self._new_runs: list[tuple[str, str, str]] = []
        self._derived: dict[Identity, tuple[str, float]] = {}

    def flush(self) -> None:
        self._db.executemany("INSERT INTO entries (seq, body, hash) VALUES (?, ?, ?)", self._entries)
        self._db.execute("UPDATE chain_head SET seq = ?, hash = ?", (self._seq, self._hash))
        self._save_spending()
        self._db.executemany(
            "INSERT INTO deliveries VALUES (?, ?, ?) ON CONFLICT (person, owner)"
            " DO UPDATE SET second = excluded.second WHERE deliveries.second < excluded.second",
            [(*key, second) for key, second in self._deliveries.items()],
        )
        self._db.executemany("INSERT INTO runs VALUES (?, ?, ?)", self._new_runs)
        self._db.executemany(
            "INSERT INTO derived_runs VALUES (?, ?, ?, ?)"
            " ON CONFLICT (account, person) DO UPDATE SET run_id = excluded.run_id, at = excluded.at",
            [(*identity, *run) for identity, run in self._derived.items()],
        )

    def append(self, body: bytes) -> None:
        self._seq += 1
        self._hash = link(self._hash, self._seq, body)
        self._entries.append((self._seq, body.decode(), self._hash))

    def spent(self, key: BudgetKey, window: int) -> int:
        if key not in self._ledgers:
            ledger = self._ledgers[key] = self._ledger(key, window)
            if ledger.latest_second > ledger.now + CLOCK_SKEW:
                self._date_back(key, ledger)
        ledger = self._ledgers[key]
        return ledger.total + ledger.added - ledger.before_window

    def spend(self, key: BudgetKey, amount: int) -> None:
        """After `spent`, which loads the budget."""
        self._ledgers[key].added += amount

    def _date_back(self, key: BudgetKey, ledger: Ledger) -> None:
        """What is dated ahead counts from now, or it would lock the caller out until that time had come."""
        ahead = f"{_OF_BUDGET} AND second >= ?"
        before = self._value(f"SELECT min(before) {ahead}", (*key, ledger.now))
        self._db.execute(f"DELETE {ahead}", (*key, ledger.now))
        self._db.execute("INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?)", (*key, ledger.now, before, ledger.total))
        ledger.latest_second = ledger.now

    def _save_spending(self) -> None:
        changed = [(key, ledger) for key, ledger in self._ledgers.items() if ledger.added]
        self._db.executemany(
            "INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (unit, account, person, second) DO UPDATE SET after = excluded.after",
            [(*key, max(each.now, each.latest_second), each.total, each.total + each.added) for key, each in changed],
        )
        # Counted from the row before, so that one call with the clock ahead does not wipe the budget.
        outdated = [(*key, min(each.now, each.latest_second) - each.window - 1) for key, each in changed]
        self._db.executemany(f"DELETE {_OF_BUDGET} AND second < ?", outdated)

    def deliver(self, person: str, owners: set[str], second: int) -> None:
        for owner in owners:
            self._deliveries[person, owner] = second

    def end_session(self, session: str, until: float) -> None:
        self._db.execute("DELETE FROM ended_sessions WHERE until < ?", (until - KEPT_SECONDS,))
        self._db.execute("INSERT INTO ended_sessions VALUES (?, ?) ON CONFLICT DO NOTHING", (session, until))

    def prove_writable(self, now: float) -> None:
        """Fails whenever an entry would. A transaction that changes nothing commits on a full disk too."""
        self._db.execute("INSERT INTO entries (seq, body, hash) SELECT 0, '', '' WHERE false")
        self.keep_derived_run(("(probe)", "(probe)"), "", now)

    def save_proposal(self, proposal: Proposal) -> None:
        self._seal("proposals", proposal, ("person", "fingerprint", "state", "expires_at", "decided_by", "decided_at"))
        if proposal.state == "draft":
            self._db.execute("DELETE FROM proposals WHERE expires_at < ?", (proposal.created_at - KEPT_SECONDS,))

    def save_change(self, change: Change) -> None:
        self._seal("changes", change, ("fingerprint", "state", "at", "moved_from"))
        if change.state != "started":
            self._db.execute("DELETE FROM changes WHERE state = ? AND at < ?", (change.state, change.at - KEPT_SECONDS))

    def _seal(self, table: str, model: Proposal | Change, columns: Sequence[str]) -> None:
        sealed = self._keys.sealing.encrypt(model.model_dump_json().encode())
        self._db.execute(
            f"INSERT INTO {table} (id, sealed, {', '.join(columns)}) VALUES (?, ?{', ?' * len(columns)})"
            " ON CONFLICT (id)"
            f" DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in ('sealed', *columns))}",
            (model.id, sealed, *(getattr(model, name) for name in columns)),
        )

    def claim_run(self, run_id: str, identity: Identity) -> bool:
        """A run belongs to the first identity that uses it."""
        if run_id not in self._owners:
            owner = self._row("SELECT account, person FROM runs WHERE run_id = ?", (run_id,))
            if owner is None:
                self._new_runs.append((run_id, *identity))
            self._owners[run_id] = owner or identity
        return self._owners[run_id] == identity

    def derived_run(self, identity: Identity, active_since: float) -> str | None:
        if identity in self._derived:
            return self._derived[identity][0]
        run_id: str | None = self._value(
            "SELECT run_id FROM derived_runs WHERE account = ? AND person = ? AND at > ?", (*identity, active_since)
        )
        return run_id

    def keep_derived_run(self, identity: Identity, run_id: str, at: float) -> None:
        self._derived[identity] = run_id, at

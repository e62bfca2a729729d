"""What a running server writes to its own database, in SQL that SQLite and PostgreSQL both take."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from crmguard_server.config.keys import Keys
from crmguard_server.store.chain import link
from crmguard_server.store.queries import OF_BUDGET, PENDING, BudgetKey, Connection, Identity, Ledger, Queries
from crmguard_server.store.states import Change, Proposal

KEPT_SECONDS = 30 * 86400
"""How long proposals and changes are kept, and so how long a change can be undone. The log keeps its entries."""
SESSION_SECONDS = 1800
"""How long a sign-in at the desk lasts. It holds no rights: the CRM is asked for them at every view and decision."""
FORGET_WRITES = "DELETE FROM proposals; DELETE FROM changes; DELETE FROM spending; DELETE FROM deliveries"
"""For when the CRM's data is replaced: an id and a version then mean another record, so no approval may survive."""
_ADD_SPENDING = (
    "INSERT INTO spending VALUES (:unit, :account, :person, :second, :before, :after)"
    " ON CONFLICT (unit, account, person, second) DO UPDATE SET after = excluded.after"
)


class Notice(NamedTuple):
    """That one person is to be told of one proposal, if they may decide it."""

    proposal_id: str
    person: str
    attempts: int


class Transaction(Queries):
    """Holds the database's one write lock, so what it reads stays true until it commits.

    That lets a whole batch of calls share one read and one write of each budget and run.
    """

    def __init__(self, db: Connection, keys: Keys) -> None:
        super().__init__(db, keys)
        self._seq, self._hash = self.head()
        self._entries: list[tuple[int, str, str]] = []
        self._ledgers: dict[BudgetKey, Ledger] = {}
        self._deliveries: set[tuple[str, str]] = set()
        self._run_owners: dict[str, Identity] = {}
        self._new_runs: list[tuple[str, str, str]] = []
        self._derived: dict[Identity, tuple[str, float]] = {}

    def flush(self) -> None:
        self._db.executemany("INSERT INTO entries (seq, body, hash) VALUES (?, ?, ?)", self._entries)
        self._db.execute("UPDATE chain_head SET seq = ?, hash = ?", (self._seq, self._hash))
        self._save_spending()
        second = math.ceil(time.time())
        self._db.executemany(
            "INSERT INTO deliveries VALUES (?, ?, ?) ON CONFLICT (person, owner)"
            " DO UPDATE SET second = excluded.second WHERE deliveries.second < excluded.second",
            [(person, owner, second) for person, owner in self._deliveries],
        )
        self._db.executemany("INSERT INTO runs VALUES (?, ?, ?)", self._new_runs)
        self._db.executemany(
            "INSERT INTO derived_runs VALUES (?, ?, ?, ?)"
            " ON CONFLICT (account, person) DO UPDATE SET run_id = excluded.run_id, at = excluded.at",
            [(account, person, run_id, at) for (account, person), (run_id, at) in self._derived.items()],
        )

    def append(self, body: bytes) -> None:
        self._seq += 1
        self._hash = link(self._hash, self._seq, body)
        self._entries.append((self._seq, body.decode(), self._hash))

    def spent(self, key: BudgetKey, window: int) -> int:
        ledger = self._ledgers.get(key)
        if ledger is None:
            ledger = self._ledgers[key] = self._ledger(key, window)
            if ledger.is_dated_ahead:
                self._date_back(key, ledger)
        return ledger.total + ledger.added - ledger.before_window

    def spend(self, key: BudgetKey, amount: int) -> None:
        """Call `spent` first, which loads the budget."""
        self._ledgers[key].added += amount

    def _date_back(self, key: BudgetKey, ledger: Ledger) -> None:
        """What is dated ahead counts from now, or it would lock the caller out until that time had come."""
        ahead, values = f"{OF_BUDGET} AND second >= :second", key._asdict() | {"second": ledger.now}
        before = self._value(f"SELECT min(before) {ahead}", values)
        self._db.execute(f"DELETE {ahead}", values)
        self._db.execute(_ADD_SPENDING, values | {"before": before, "after": ledger.total})
        self._db.execute("UPDATE deliveries SET second = :second WHERE person = :person AND second > :second", values)
        ledger.latest_second = ledger.now

    def _save_spending(self) -> None:
        rows = [
            {
                **key._asdict(),
                "second": max(ledger.now, ledger.latest_second),
                "before": ledger.total,
                "after": ledger.total + ledger.added,
                # Counted from the row before, so that one call with the clock ahead does not wipe the budget.
                "outdated": min(ledger.now, ledger.latest_second) - ledger.window - 1,
            }
            for key, ledger in self._ledgers.items()
            if ledger.added
        ]
        self._db.executemany(_ADD_SPENDING, rows)
        self._db.executemany(f"DELETE {OF_BUDGET} AND second < :outdated", rows)

    def deliver(self, person: str, owners: set[str]) -> None:
        for owner in owners:
            self._deliveries.add((person, owner))

    def end_session(self, session: str, until: float) -> None:
        self._db.execute("DELETE FROM ended_sessions WHERE until < ?", (until - KEPT_SECONDS,))
        self._db.execute("INSERT INTO ended_sessions VALUES (?, ?) ON CONFLICT DO NOTHING", (session, until))

    def end_every_session(self) -> None:
        sql = "INSERT INTO ended_sessions VALUES ('*', ?) ON CONFLICT (id) DO UPDATE SET until = excluded.until"
        self._db.execute(sql, (time.time() + SESSION_SECONDS,))

    def add_notices(self, people: Sequence[str]) -> None:
        """One for each of these people and each pending proposal, unless it is there already."""
        now = time.time()
        self._db.execute("DELETE FROM notices WHERE expires_at < ?", (now,))
        add = f"INSERT INTO notices SELECT id, :person, expires_at, 0, 0 {PENDING} ON CONFLICT DO NOTHING"
        self._db.executemany(add, [{"person": person, "now": now} for person in people])

    def claim_notice(self, person: str, lease: float) -> Notice | None:
        """Takes one that is due. No other replica takes it until the lease has run out."""
        now = time.time()
        sql = "SELECT proposal_id, person, attempts + 1 FROM notices WHERE person = ? AND due <= ? ORDER BY due LIMIT 1"
        row = self._row(sql, (person, now))
        if row is None:
            return None
        self.postpone_notice(Notice(*row), now + lease)
        return Notice(*row)

    def postpone_notice(self, notice: Notice, until: float | None) -> None:
        """With `None` it is done with."""
        which = "proposal_id = :proposal_id AND person = :person"
        sql = f"UPDATE notices SET due = :until, attempts = :attempts WHERE {which}"
        self._db.execute(sql, notice._asdict() | {"until": until})

    def prove_writable(self, now: float) -> None:
        """Fails whenever an entry would. A transaction that changes nothing commits on a full disk too."""
        self._db.execute("INSERT INTO entries (seq, body, hash) SELECT 0, '', '' WHERE false")
        self.keep_derived_run(("(probe)", "(probe)"), "", now)

    def save_proposal(self, proposal: Proposal) -> None:
        columns = ("person", "fingerprint", "state", "expires_at", "decided_by", "decided_at", "record")
        self._seal("proposals", proposal, columns)
        if proposal.state == "draft":
            self._db.execute("DELETE FROM proposals WHERE expires_at < ?", (proposal.created_at - KEPT_SECONDS,))

    def save_change(self, change: Change) -> None:
        self._seal("changes", change, ("fingerprint", "state", "at", "moved_from"))
        if not change.in_doubt:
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
        if run_id not in self._run_owners:
            owner = self._row("SELECT account, person FROM runs WHERE run_id = ?", (run_id,))
            if owner is None:
                self._new_runs.append((run_id, *identity))
            self._run_owners[run_id] = owner or identity
        return self._run_owners[run_id] == identity

    def derived_run(self, identity: Identity, active_since: float) -> str | None:
        if identity in self._derived:
            return self._derived[identity][0]
        run_id: str | None = self._value(
            "SELECT run_id FROM derived_runs WHERE account = ? AND person = ? AND at > ?", (*identity, active_since)
        )
        return run_id

    def keep_derived_run(self, identity: Identity, run_id: str, at: float) -> None:
        self._derived[identity] = run_id, at

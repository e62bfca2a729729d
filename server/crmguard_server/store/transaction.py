"""What a running server writes to its own database, in SQL that SQLite and PostgreSQL both take."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from crmguard_server.config.keys import Keys
from crmguard_server.store.chain import link
from crmguard_server.store.queries import (
    OF_BUDGET,
    PENDING,
    BudgetKey,
    Connection,
    Identity,
    Ledger,
    Parameters,
    Queries,
)
from crmguard_server.store.states import OPEN, Change, Proposal

KEPT_SECONDS = 30 * 86400
"""How long proposals and changes are kept, and so how long a change can be undone. The log keeps its entries."""
SESSION_SECONDS = 1800
"""How long a sign-in at the desk lasts. It holds no rights: the CRM is asked for them at every view and decision."""
FORGET_WRITES = "DELETE FROM proposals; DELETE FROM changes; DELETE FROM spending; DELETE FROM deliveries"
"""For when the CRM's data is replaced: an id and a version then mean another record, so no approval may survive."""
_ADD_SPENDING = (
    "INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?)"
    " ON CONFLICT (unit, account, person, second) DO UPDATE SET after = excluded.after"
)


class Notice(NamedTuple):
    """That one person is to be told of one proposal, if they may decide it."""

    proposal_id: str
    person: str
    attempts: int


class Transaction(Queries):
    """Holds the database's one write lock, so what it reads stays true until it commits.

    It writes nothing before `flush`, so a whole batch of calls shares its reads and its writes. Its queries of budgets,
    runs, proposals and changes, as defined here, see what the batch has done. Any other sees what the batch found.
    """

    def __init__(self, db: Connection, keys: Keys, now: float | None = None) -> None:
        super().__init__(db, keys, now)
        self._bodies: list[bytes] = []
        self._ledgers: dict[BudgetKey, Ledger] = {}
        self._deliveries: set[tuple[str, str]] = set()
        self._run_owners: dict[str, Identity] = {}
        self._new_runs: list[tuple[str, str, str]] = []
        self._derived: dict[Identity, tuple[str, float]] = {}
        self._proposals: dict[str | None, Proposal] = {}
        self._changes: dict[str | None, Change] = {}
        self._statements: list[tuple[str, Parameters]] = []

    def flush(self) -> None:
        self._save_entries()
        for sql, parameters in self._statements:
            self._db.executemany(sql, [parameters])
        second = math.ceil(time.time())
        self._save_spending(second)
        self._save_proposals_and_changes()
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

    def _write(self, sql: str, parameters: Parameters = ()) -> None:
        self._statements.append((sql, parameters))

    def append(self, body: bytes) -> None:
        self._bodies.append(body)

    def _save_entries(self) -> None:
        seq, digest = self.head()
        rows = []
        for body in self._bodies:
            seq += 1
            digest = link(digest, seq, body)
            rows.append((seq, body.decode(), digest))
        self._db.executemany("INSERT INTO entries (seq, body, hash) VALUES (?, ?, ?)", rows)
        self._db.executemany("UPDATE chain_head SET seq = ?, hash = ?", [(seq, digest)])

    def spent(self, key: BudgetKey, window: int) -> int:
        ledger = self._ledgers.get(key)
        if ledger is None:
            ledger = self._ledgers[key] = self._ledger(key, window)
            if ledger.is_dated_ahead:
                self._date_back(key, ledger)
        return ledger.spent

    def spent_by_budget(self) -> dict[BudgetKey, int]:
        return {key: ledger.spent for key, ledger in self._ledgers.items()}

    def spend(self, key: BudgetKey, amount: int) -> None:
        """Call `spent` first, which loads the budget."""
        self._ledgers[key].added += amount

    def _date_back(self, key: BudgetKey, ledger: Ledger) -> None:
        """What is dated ahead counts from now, or it would lock the caller out until that time had come."""
        ahead, values = f"{OF_BUDGET} AND second >= :second", key._asdict() | {"second": ledger.now}
        before = self._value(f"SELECT min(before) {ahead}", values)
        self._write(f"DELETE {ahead}", values)
        self._write(_ADD_SPENDING, (*key, ledger.now, before, ledger.total))
        self._write("UPDATE deliveries SET second = :second WHERE person = :person AND second > :second", values)
        ledger.latest_second = ledger.now

    def _save_spending(self, second: int) -> None:
        charged = {key: ledger for key, ledger in self._ledgers.items() if ledger.added}
        totals, outdated = [], []
        for key, ledger in charged.items():
            totals.append((*key, max(second, ledger.latest_second), ledger.total, ledger.total + ledger.added))
            if second > ledger.latest_second:
                # Counted from the row before, so that one call with the clock ahead does not wipe the budget.
                outdated.append(key._asdict() | {"outdated": ledger.latest_second - ledger.window - 1})
        self._db.executemany(_ADD_SPENDING, totals)
        self._db.executemany(f"DELETE {OF_BUDGET} AND second < :outdated", outdated)

    def deliver(self, person: str, owners: set[str]) -> None:
        for owner in owners:
            self._deliveries.add((person, owner))

    def end_session(self, session: str, until: float) -> None:
        self._write("DELETE FROM ended_sessions WHERE until < ?", (until - KEPT_SECONDS,))
        self._write("INSERT INTO ended_sessions VALUES (?, ?) ON CONFLICT DO NOTHING", (session, until))

    def end_every_session(self) -> None:
        sql = "INSERT INTO ended_sessions VALUES ('*', ?) ON CONFLICT (id) DO UPDATE SET until = excluded.until"
        self._write(sql, (time.time() + SESSION_SECONDS,))

    def add_notices(self, people: Sequence[str]) -> None:
        """One for each of these people and each pending proposal, unless it is there already."""
        self._write("DELETE FROM notices WHERE expires_at < ?", (self.now,))
        add = f"INSERT INTO notices SELECT id, :person, expires_at, 0, 0 {PENDING} ON CONFLICT DO NOTHING"
        for person in people:
            self._write(add, {"person": person, "now": self.now})

    def claim_notice(self, person: str, lease: float) -> Notice | None:
        """Takes one that is due. No later batch, on any replica, takes it until the lease has run out."""
        sql = "SELECT proposal_id, person, attempts + 1 FROM notices WHERE person = ? AND due <= ? ORDER BY due LIMIT 1"
        row = self._row(sql, (person, self.now))
        if row is None:
            return None
        self.postpone_notice(Notice(*row), self.now + lease)
        return Notice(*row)

    def postpone_notice(self, notice: Notice, until: float | None) -> None:
        """With `None` it is done with."""
        which = "proposal_id = :proposal_id AND person = :person"
        sql = f"UPDATE notices SET due = :until, attempts = :attempts WHERE {which}"
        self._write(sql, notice._asdict() | {"until": until})

    def prove_writable(self, now: float) -> None:
        """Fails whenever an entry would. A transaction that changes nothing commits on a full disk too."""
        self._write("INSERT INTO entries (seq, body, hash) SELECT 0, '', '' WHERE false")
        self.keep_derived_run(("(probe)", "(probe)"), "", now)

    def save_proposal(self, proposal: Proposal) -> None:
        self._proposals[proposal.id] = proposal

    def proposal(self, proposal_id: str | None) -> Proposal | None:
        return self._proposals.get(proposal_id) or super().proposal(proposal_id)

    def open_proposals_of(self, person: str, now: float) -> dict[str, str]:
        stored = super().open_proposals_of(person, now)
        found = {fingerprint: name for fingerprint, name in stored.items() if name not in self._proposals}
        for saved in self._proposals.values():
            if saved.person == person and saved.expires_at > now and saved.state in OPEN:
                found[saved.fingerprint] = saved.id
        return found

    def save_change(self, change: Change) -> None:
        self._changes[change.id] = change

    def change(self, change_id: str | None) -> Change | None:
        return self._changes.get(change_id) or super().change(change_id)

    def latest_change(self, fingerprint: str) -> Change | None:
        found = [saved for saved in self._changes.values() if saved.fingerprint == fingerprint]
        stored = super().latest_change(fingerprint)
        if stored and stored.id not in self._changes:
            found.append(stored)
        return max(found, key=lambda change: change.at, default=None)

    def _save_proposals_and_changes(self) -> None:
        oldest = [(self.now - KEPT_SECONDS,)]
        if self._proposals:
            columns = ("person", "fingerprint", "state", "expires_at", "decided_by", "decided_at", "record")
            self._seal("proposals", self._proposals.values(), columns)
            self._db.executemany("DELETE FROM proposals WHERE expires_at < ?", oldest)
        if self._changes:
            self._seal("changes", self._changes.values(), ("fingerprint", "state", "at", "moved_from"))
            settled = "state IN ('applied', 'abandoned', 'undone')"
            self._db.executemany(f"DELETE FROM changes WHERE {settled} AND at < ?", oldest)

    def _seal(self, table: str, models: Iterable[Proposal | Change], columns: Sequence[str]) -> None:
        rows = []
        for model in models:
            sealed = self._keys.sealing.encrypt(model.model_dump_json().encode())
            rows.append((model.id, sealed, *(getattr(model, name) for name in columns)))
        self._db.executemany(
            f"INSERT INTO {table} (id, sealed, {', '.join(columns)}) VALUES (?, ?{', ?' * len(columns)})"
            " ON CONFLICT (id)"
            f" DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in ('sealed', *columns))}",
            rows,
        )

    def claim_run(self, run_id: str, identity: Identity) -> bool:
        """A run belongs to the first identity that uses it."""
        if run_id not in self._run_owners:
            if owner := self._row("SELECT account, person FROM runs WHERE run_id = ?", (run_id,)):
                self._run_owners[run_id] = owner
            else:
                self.add_run(run_id, identity)
        return self._run_owners[run_id] == identity

    def add_run(self, run_id: str, identity: Identity) -> None:
        self._run_owners[run_id] = identity
        self._new_runs.append((run_id, *identity))

    def derived_run(self, identity: Identity, active_since: float) -> str | None:
        if identity in self._derived:
            return self._derived[identity][0]
        run_id: str | None = self._value(
            "SELECT run_id FROM derived_runs WHERE account = ? AND person = ? AND at > ?", (*identity, active_since)
        )
        return run_id

    def keep_derived_run(self, identity: Identity, run_id: str, at: float) -> None:
        self._derived[identity] = run_id, at

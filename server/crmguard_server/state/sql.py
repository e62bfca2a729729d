"""Every statement that a running server sends to its own database."""

import sqlite3
from collections.abc import Sequence
from typing import Any

from crmguard_server.audit.chain import link

Identity = tuple[str, str]
BudgetKey = tuple[str, str, str]
_OF_BUDGET = "FROM spending WHERE unit = ? AND account = ? AND person = ?"


class Queries:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def spent(self, key: BudgetKey, since: float) -> int:
        return int(
            self._value(
                f"SELECT (SELECT after {_OF_BUDGET} ORDER BY second DESC LIMIT 1) - before"
                f" {_OF_BUDGET} AND second > ? ORDER BY second LIMIT 1",
                (*key, *key, since),
            )
            or 0
        )

    def second_that_frees(self, key: BudgetKey, amount: int, since: float) -> int | None:
        """When the first `amount` of what is in the window had been spent."""
        second: int | None = self._value(
            f"SELECT min(second) {_OF_BUDGET} AND after >= ? + (SELECT min(before) {_OF_BUDGET} AND second > ?)",
            (*key, amount, *key, since),
        )
        return second

    def _row(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        rows = self._db.execute(sql, parameters).fetchall()
        return rows[0] if rows else None

    def _value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        return (self._row(sql, parameters) or (None,))[0]


class Transaction(Queries):
    """Holds the database's one write lock, so what it reads stays true until it commits."""

    def __init__(self, db: sqlite3.Connection) -> None:
        super().__init__(db)
        db.execute("BEGIN IMMEDIATE")
        self._seq, self._hash = self._row("SELECT seq, hash FROM chain_head")

    def commit(self) -> None:
        self._db.execute("UPDATE chain_head SET seq = ?, hash = ?", (self._seq, self._hash))
        self._db.execute("COMMIT")

    def append(self, body: str) -> None:
        self._seq += 1
        self._hash = link(self._hash, self._seq, body)
        self._db.execute("INSERT INTO entries VALUES (?, ?, ?)", (self._seq, body, self._hash))

    def spend(self, key: BudgetKey, amount: int, second: int, forget_before: float) -> None:
        last, total = self._row(f"SELECT second, after {_OF_BUDGET} ORDER BY second DESC LIMIT 1", key) or (0, 0)
        if last >= second:
            self._db.execute(
                "UPDATE spending SET after = after + ? WHERE unit = ? AND account = ? AND person = ? AND second = ?",
                (amount, *key, last),
            )
        else:
            self._db.execute(f"DELETE {_OF_BUDGET} AND second < ?", (*key, forget_before))
            self._db.execute("INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?)", (*key, second, total, total + amount))

    def claim_run(self, run_id: str, identity: Identity) -> bool:
        """A run belongs to the first identity that uses it."""
        owner = self._row("SELECT account, person FROM runs WHERE run_id = ?", (run_id,))
        if owner is None:
            self._db.execute("INSERT INTO runs VALUES (?, ?, ?)", (run_id, *identity))
        return owner in (None, identity)

    def derived_run(self, identity: Identity, active_since: float) -> str | None:
        run_id: str | None = self._value(
            "SELECT run_id FROM derived_runs WHERE account = ? AND person = ? AND at > ?", (*identity, active_since)
        )
        return run_id

    def keep_derived_run(self, identity: Identity, run_id: str, at: float) -> None:
        self._db.execute(
            "INSERT INTO derived_runs VALUES (?, ?, ?, ?)"
            " ON CONFLICT (account, person) DO UPDATE SET run_id = excluded.run_id, at = excluded.at",
            (*identity, run_id, at),
        )

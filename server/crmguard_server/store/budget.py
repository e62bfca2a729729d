"""An allowance for one flow account and person over a sliding window, kept in the database so that it is exact."""

import math
from typing import Literal

from crmguard_server.refusal import Refusal
from crmguard_server.store.queries import BudgetKey, Identity, Queries
from crmguard_server.store.store import Store
from crmguard_server.store.transaction import Transaction


class Budget:
    def __init__(self, unit: Literal["row", "write"], identity: Identity, limit: int, window: int) -> None:
        self._key, self._limit, self._window = BudgetKey(unit, *identity), limit, window

    def left(self, state: Queries) -> int:
        return self._limit - state.spent(self._key, self._window)

    def was_spent(self, store: Store) -> bool:
        """As this process last saw it in a commit, so it costs no query. It may have been spent or freed since."""
        return store.last_spent.get(self._key, 0) >= self._limit

    def refusal(self, state: Queries, amount: int = 1) -> Refusal | None:
        excess = amount - self.left(state)
        if excess <= 0:
            return None
        now, unit = state.now, self._key.unit
        second = state.second_that_frees(self._key, excess, self._window) or now
        freed = min(second, math.ceil(now))  # a clock that is ahead may have dated it
        wait = max(1, math.ceil(freed + self._window - now))
        message = (
            f"This would pass the budget of {self._limit} {unit}s in {self._window} seconds. "
            f"Work with what you have, or wait {wait} seconds."
        )
        return Refusal(
            f"{unit}_budget_exceeded", message, stopped_at=f"{unit}_budget", limit=self._limit, retry_after=wait
        )

    def spend(self, state: Transaction, amount: int) -> None:
        if refusal := self.refusal(state, amount):
            raise refusal
        state.spend(self._key, amount)

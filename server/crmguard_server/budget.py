"""An allowance for one flow account and person over a sliding window, kept in the database so that it is exact."""

import math
import time
from typing import Literal, NamedTuple

from crmguard_server.refusal import Refusal
from crmguard_server.state.sql import Queries, Transaction


class Budget(NamedTuple):
    unit: Literal["row", "write"]
    identity: tuple[str, str]
    limit: int
    window: int

    def refusal(self, state: Queries, amount: int = 1) -> Refusal | None:
        now, key = time.time(), (self.unit, *self.identity)
        excess = state.spent(key, self.window) + amount - self.limit
        if excess > 0:
            freed = state.second_that_frees(key, excess, since=now - self.window) or now
            wait = max(1, math.ceil(freed + self.window - now))
            message = (
                f"This would pass the budget of {self.limit} {self.unit}s in {self.window} seconds. "
                f"Work with what you have, or wait {wait} seconds."
            )
            code = f"{self.unit}_budget_exceeded"
            return Refusal(code, message, stopped_at=f"{self.unit}_budget", limit=self.limit, retry_after=wait)
        return None

    def spend(self, state: Transaction, amount: int) -> None:
        if refusal := self.refusal(state, amount):
            raise refusal
        state.spend((self.unit, *self.identity), amount)

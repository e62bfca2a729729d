"""Ten greedy clients page and loop over ids, and never wait when they are told to. Honest ones work beside them."""

import random
import time
from typing import ClassVar

from locust import task

from crmguard_benchmarks.load.roster import Member
from crmguard_benchmarks.load.user import Agent

SCRAPERS = 10


class Honest(Agent):
    def pick(self, members: list[Member], number: int) -> Member:
        return super().pick(members[SCRAPERS:], number)

    @task
    def summary(self) -> None:
        alone = time.time() - self.started < self.roster.scrapers_wait - 1
        self.summarize("honest, alone" if alone else "honest, beside scrapers")


class Scraper(Agent):
    fixed_count = SCRAPERS
    paced = False
    expected: ClassVar[set[str]] = {"too_many_rows", "not_found", "rate_limited", "row_budget_exceeded"}

    def pick(self, members: list[Member], number: int) -> Member:
        return super().pick(members[:SCRAPERS], number)

    def wait_time(self) -> float:
        return max(self.started + self.roster.scrapers_wait - time.time(), 0)

    @task
    def scrape(self) -> None:
        if self.wait_time():  # Locust can stop a user at once between two tasks, but not inside one
            return
        self.page_through("deal_list", "scraper", owner_id="me")
        self.call("deal_get", "read", "scraper", deal_id=random.randint(1, 5_000))

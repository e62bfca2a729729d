"""Honest tasks that need every match of one question, whatever the row limit makes them do to get it."""

import itertools
from typing import ClassVar

from locust import task

from crmguard_benchmarks.load.recorder import counts
from crmguard_benchmarks.load.user import Agent

_turns = itertools.count()


class Lister(Agent):
    expected: ClassVar[set[str]] = {"too_many_rows"}

    @task
    def list_all(self) -> None:
        self.member = self.roster.members[self.roster.turns[next(_turns) % len(self.roster.turns)]]
        replies = self.page_through("deal_list", owner_id="me")
        if replies[-1].refusal:  # it broke off, and the error is counted
            return
        # By seller, so that the long tasks, of which fewer finish, still get their true weight.
        seller, refused = self.member.person, bool(replies[0].refusal)
        counts.update(
            {f"tasks of {seller}": 1, f"calls for {seller}": len(replies), f"refused of {seller}": int(refused)}
        )

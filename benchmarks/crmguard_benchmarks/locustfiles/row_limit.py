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
        rows = sum(len(reply.data.get("items", ())) for reply in replies)
        # By size, so that the long tasks, of which fewer finish, still get their true weight.
        counts.update(
            {f"tasks of {rows}": 1, f"calls for {rows}": len(replies), f"refused of {rows}": bool(replies[0].refusal)}
        )

"""For `crmguard chaos`: the mixed load, and every kind of gated write. Each person has a seller and a merger."""

import itertools
import random

from locust import events, task

from crmguard_benchmarks.chaos.persistent import Persistent, ending
from crmguard_benchmarks.load.roster import Member
from crmguard_benchmarks.load.user import Reply
from crmguard_benchmarks.locustfiles import mixed

_taken = {"pipeline": itertools.count(), "dedupe": itertools.count()}


def next_member(members: list[Member], flow: str) -> Member:
    return [member for member in members if member.flow == flow][next(_taken[flow])]


class PersistentSeller(Persistent, mixed.Seller):
    def pick(self, members: list[Member], number: int) -> Member:
        """It works on one half of its deals, and gives the other half away."""
        member = next_member(members, "pipeline")
        self._to_give_away = member.deals[1::2]
        return member.model_copy(update={"deals": member.deals[::2]})

    @task(4)
    def note(self) -> None:
        """A note leaves its deal's version alone, so only the idempotency key stops a second copy."""
        added = self.call("deal_add_note", "write", deal_id=random.choice(self.member.deals), body=mixed.reference())
        if "change_id" in added.data and random.random() < 0.25:  # a note that is held has none
            self.call("change_undo", "write", change_id=added.data["change_id"])

    @task(4)
    def close_or_follow_up(self) -> None:
        if self.proposal:
            self.follow_up()
        else:
            closing = {"deal_id": random.choice(self.member.deals), "outcome": "won", "reason": "They have signed."}
            self.proposal = self.call("deal_close", "write", **closing).data

    @task(2)
    def reassign_or_follow_up(self) -> None:
        if self.proposal:
            self.follow_up()
        elif self._to_give_away and (team := self.call("colleague_list").data.get("items")):
            colleague = random.choice([each["login"] for each in team if each["login"] != self.member.person])
            handing = {"deal_id": self._to_give_away.pop(), "owner_id": colleague, "reason": "They know the buyer."}
            self.proposal = self.call("deal_reassign", "write", **handing).data

    @task(1)
    def pry(self) -> None:
        self.call("deal_get", deal_id=random.choice(random.choice(self.roster.members).deals))


class Merger(Persistent):
    def pick(self, members: list[Member], number: int) -> Member:
        return next_member(members, "dedupe")

    def wait_time(self) -> float:
        """It is slower than a seller, or merges would crowd the other proposals out at the desk."""
        return super().wait_time() + random.uniform(1, 3)

    @task
    def merge_or_follow_up(self) -> None:
        """The copy is kept, so that the original's deals move while their seller works on them."""
        if self.proposal:
            self.follow_up()
        elif self.member.duplicates:
            copy, self._dropped = self.member.duplicates.pop()
            merging = {"keep_id": copy, "drop_id": self._dropped, "reason": "They are one person."}
            self.proposal = self.call("contact_merge", "write", **merging).data

    def written(self, reply: Reply) -> str:
        return str(self._dropped)


@events.test_stopping.add_listener  # type: ignore[untyped-decorator]
def retry_no_more(**_: object) -> None:
    ending.set()

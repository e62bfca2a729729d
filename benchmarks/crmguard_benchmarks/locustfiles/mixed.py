"""Reads, writes and approvals. `crmguard load` plays the approver; run on its own, somebody else must."""

import random
import string
from typing import ClassVar

from locust import task

from crmguard_benchmarks.load.user import Agent


def reference() -> str:
    """Text by which one write can be told from every other. Letters only, so that masking leaves it alone."""
    return "Reference " + "".join(random.choices(string.ascii_uppercase, k=12))


class Seller(Agent):
    # Users share an identity, so one can edit a deal under another, or find their proposals at the cap.
    expected: ClassVar[set[str]] = {"too_many_rows", "record_changed", "too_many_proposals"}

    @task(12)
    def summary(self) -> None:
        self.summarize()

    @task(2)
    def list_a_stage(self) -> None:
        self.page_through("deal_list", owner_id="me", stage="negotiation")

    @task(3)
    def edit(self) -> None:
        self.call("deal_set_next_step", "write", deal_id=random.choice(self.member.deals), next_step=reference())

    @task(3)
    def email(self) -> None:
        """Proposes one, or follows up the one that it proposed before."""
        if self.proposal:
            self.follow_up()
        elif contacts := self.call("deal_contacts_list", deal_id=random.choice(self.member.deals)).data.get("items"):
            letter = {"subject": "Our offer", "body": reference(), "reason": "They asked for it."}
            self.proposal = self.call(
                "contact_send_email", "write", contact_id=contacts[0].get("contact_id") or contacts[0]["id"], **letter
            ).data

"""A Locust user for `crmguard chaos`, which retries, and prints each request's fate."""

import json
import random
import secrets
import threading
import time
from dataclasses import asdict
from typing import Any

from crmguard_benchmarks.chaos.attempt import Attempt
from crmguard_benchmarks.load.user import Agent, Reply

TRIES = 8
ending = threading.Event()


class Persistent(Agent):
    abstract = True

    def call(self, tool: str, server: str = "read", name: str = "", /, **arguments: object) -> Reply:
        """Repeats a call that got no answer, or a refusal that says when to try again."""
        for _ in range(TRIES):
            reply = super().call(tool, server, name, **arguments)
            lost = reply.refusal.get("code") in ("no_answer", "outcome_unknown")
            wait = random.uniform(0.1, 1.5) if lost else reply.refusal.get("retry_after")
            if not wait or ending.wait(wait):
                break
        return reply

    def send(self, token: str, server: str, tool: str, arguments: dict[str, Any], name: str, **meta: str) -> Reply:
        trace, sent = f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01", time.time()
        # As behind a load balancer, a retry may reach another replica than the call did.
        replica = random.choice([each for each in self.roster.urls if each.startswith(server)])
        reply = super().send(token, replica, tool, arguments, name, traceparent=trace, **meta)
        attempt = Attempt(server, self.member.person, tool, sent, time.time(), reply.refusal.get("code"), trace)
        attempt.rows, attempt.violations = reply.rows, list(reply.violations)
        attempt.proposal_id, attempt.got_token = arguments.get("proposal_id"), bool(reply.data.get("approval_token"))
        if "change_id" in reply.data:
            attempt.change_id, attempt.value = reply.data["change_id"], self.written(reply)
        print(json.dumps({"attempt": asdict(attempt)}), flush=True)
        return reply

    def written(self, reply: Reply) -> str | None:
        """The value that the CRM's history must hold for the change in this reply."""
        value: str | None = reply.data["diff"][-1]["after"]
        return value

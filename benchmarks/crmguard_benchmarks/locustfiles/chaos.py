"""For `crmguard chaos`: the mixed load and more writes, from clients that retry and print each request's fate."""

import json
import os
import random
import secrets
import threading
import time
from dataclasses import asdict
from typing import Any

import gevent
from locust import events, task
from locust.env import Environment

from crmguard_benchmarks.chaos.attempt import Attempt
from crmguard_benchmarks.load.user import Reply
from crmguard_benchmarks.locustfiles import mixed

TRIES = 8
ending = threading.Event()


class PersistentSeller(mixed.Seller):
    @task(4)
    def note(self) -> None:
        """A note leaves its deal's version alone, so only the idempotency key stops a second copy."""
        added = self.call("deal_add_note", "write", deal_id=random.choice(self.member.deals), body=mixed.reference())
        if added.data and random.random() < 0.25:
            self.call("change_undo", "write", change_id=added.data["change_id"])

    @task(4)
    def close_or_follow_up(self) -> None:
        if self.proposal:
            self.email()
        else:
            closing = {"deal_id": random.choice(self.member.deals), "outcome": "won", "reason": "They have signed."}
            self.proposal = self.call("deal_close", "write", **closing).data

    @task(1)
    def pry(self) -> None:
        self.call("deal_get", deal_id=random.choice(random.choice(self.roster.members).deals))

    def call(self, tool: str, server: str = "read", name: str = "", /, **arguments: object) -> Reply:
        """Repeats a call that got no answer, or a refusal that says when to try again."""
        for _ in range(TRIES):
            reply = super().call(tool, server, name, **arguments)
            lost = reply.refusal.get("code") in ("no_answer", "outcome_unknown")
            wait = random.uniform(0.1, 1.5) if lost else reply.refusal.get("retry_after")
            if not wait or ending.wait(wait):
                break
        return reply

    def send(self, token: str, server: str, tool: str, arguments: dict[str, object], name: str, **meta: str) -> Reply:
        trace, sent = f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01", time.time()
        reply = super().send(token, server, tool, arguments, name, traceparent=trace, **meta)
        attempt = Attempt(server, self.member.person, tool, sent, time.time(), reply.refusal.get("code"), trace)
        attempt.rows, attempt.violations = reply.rows, list(reply.violations)
        if "change_id" in reply.data:
            attempt.change_id, attempt.value = reply.data["change_id"], reply.data["diff"][-1]["after"]
        print(json.dumps({"attempt": asdict(attempt)}), flush=True)
        return reply


@events.init.add_listener  # type: ignore[untyped-decorator]
def follow_launcher(environment: Environment, **_: Any) -> None:
    """The load ends when its launcher closes the pipe, which it does however it ends."""

    def quit_at_end_of_input() -> None:
        gevent.get_hub().threadpool.apply(os.read, (0, 1))
        ending.set()
        assert environment.runner is not None
        environment.runner.quit()

    gevent.spawn(quit_at_end_of_input)

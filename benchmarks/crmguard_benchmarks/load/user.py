"""What the locustfiles build on: an agent with real tokens, whose every reply is checked."""

import itertools
import json
import random
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from urllib.parse import urlencode

from locust import FastHttpUser

from crmguard_benchmarks.load.recorder import VIOLATION, counts, ledger, peaks
from crmguard_benchmarks.load.roster import Member, Roster
from crmguard_benchmarks.load.truth import Truth
from crmguard_benchmarks.wire import tool_call

_numbers = itertools.count()
_tokens: dict[str, str] = {}


class Reply(NamedTuple):
    data: dict[str, Any]
    refusal: dict[str, Any]
    rows: int = 0
    violations: Sequence[str] = ()


@cache
def _load(path: str) -> tuple[Roster, Truth]:
    roster = Roster.model_validate_json(Path(path).read_bytes())
    return roster, Truth(roster)


class Agent(FastHttpUser):
    abstract = True
    host = "http://127.0.0.1"  # Locust wants one; the roster has the real addresses
    expected: ClassVar[set[str]] = set()
    """Refusals that are the limits at work, and so no errors."""
    paced: ClassVar[bool] = True
    """Whether it is meant to keep up the roster's rate."""
    proposal: dict[str, Any] | None = None
    """The one that it waits for."""

    def on_start(self) -> None:
        options = self.environment.parsed_options
        self.roster, self._truth = _load(options.roster)
        number = next(_numbers) * options.expect_workers + self.environment.runner.worker_index  # over all processes
        self.member: Member = self.pick(self.roster.members, number)
        self.run_id, self.started = str(uuid.uuid4()), time.time()
        self._interval = 1 / self.roster.tasks_a_second if self.roster.tasks_a_second else 0
        counts.update(["users started", f"identity: {self.member.person}"])
        time.sleep(random.random() * self._interval)  # or all would call in the same instant of each second
        self._due = time.monotonic()

    def on_stop(self) -> None:
        counts["users stopped"] += 1
        if self.paced and self._interval:
            counts["tasks asked"] += round((time.time() - self.started) / self._interval)

    def pick(self, members: list[Member], number: int) -> Member:
        return members[number % len(members)]

    def wait_time(self) -> float:
        """Locust calls it between two tasks. Its own pacing counts from the spawn, and so brings users back in step."""
        counts["tasks"] += 1
        self.run_id = str(uuid.uuid4())
        self._due = max(self._due + self._interval, now := time.monotonic())
        return self._due - now

    def call(self, tool: str, server: str = "read", name: str = "", /, **arguments: object) -> Reply:
        """It never refreshes ahead of time, so each token really expires, and earns a 401."""
        credential = self.member.credentials[server]
        for _ in range(3):
            if not (token := _tokens.get(credential) or self._refresh(credential)):
                return Reply({}, {"code": "no_answer"})
            reply = self.send(token, server, tool, arguments, name or tool)
            if reply.refusal.get("code") != "token_expired":
                return reply
            if _tokens.get(credential) == token:
                del _tokens[credential]
        raise RuntimeError("the server refuses a fresh token")

    def send(self, token: str, server: str, tool: str, arguments: dict[str, object], name: str, **meta: str) -> Reply:
        """One request."""
        headers, body = tool_call(token, tool, arguments, **{"dev.crmguard/run_id": self.run_id}, **meta)
        url, sent = self.roster.urls[server], time.time()
        counts["sent"] += 1
        with self.client.post(url, data=body.decode(), headers=headers, name=name, catch_response=True) as response:
            if response.status_code == 401:
                response.success()
                counts["refused: token_expired"] += 1
                return Reply({}, {"code": "token_expired"})
            return self._examine(response, sent)

    def _examine(self, response: Any, sent: float) -> Reply:
        if not response.request_meta["response_length"]:  # also when the connection broke after the headers
            response.failure("no answer")
            return Reply({}, {"code": "no_answer"})
        answer = {}
        with suppress(ValueError):
            answer = json.loads(response.content)
        if (result := answer.get("result")) is None:
            response.failure(f"HTTP {response.status_code}, and no result")
            wait = int(response.headers.get("Retry-After") or 0)
            return Reply({}, {"code": str(answer.get("error", "error")), "retry_after": wait})
        text, data = result["content"][0]["text"], result.get("structuredContent")
        rows, violations = self._truth.judge(self.member, text, data, sent)
        counts.update({"rows": rows} | {VIOLATION + each: 1 for each in violations})
        if rows:
            ledger.append((f"{self.member.flow} {self.member.person}", sent, time.time(), rows))
            peaks["rows"], peaks["bytes"] = max(peaks["rows"], rows), max(peaks["bytes"], len(response.content))
        refusal = result["_meta"]["dev.crmguard/error"] if result.get("isError") else {}
        if refusal and refusal["code"] in self.expected:
            counts[f"refused: {refusal['code']}"] += 1
        elif refusal:
            response.failure(refusal["code"])
        if violations:
            response.failure(VIOLATION + ", ".join(violations))
        return Reply(data or {}, refusal, rows, violations)

    def _refresh(self, credential: str) -> str | None:
        client_id, _, token = credential.partition(":")
        form = urlencode({"grant_type": "refresh_token", "client_id": client_id, "refresh_token": token})
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        url = f"{self.roster.urls['issuer']}/token"
        counts["refreshes"] += 1
        with self.client.post(url, data=form, headers=headers, name="(refresh)", catch_response=True) as response:
            with suppress(ValueError, KeyError, TypeError):
                if isinstance(token := json.loads(response.content)["access_token"], str):
                    return _tokens.setdefault(credential, token)
            response.failure(f"HTTP {response.status_code}, and no token")
        return None

    def summarize(self, name: str = "") -> None:
        deal = random.choice(self.member.deals)
        self.call("deal_get", "read", name, deal_id=deal)
        self.call("deal_notes_list", "read", name, deal_id=deal)

    def follow_up(self) -> None:
        """Executes its proposal if that is approved, and forgets it unless it is still pending."""
        assert self.proposal
        found = self.call("proposal_get", "write", proposal_id=self.proposal["proposal_id"]).data
        if found.get("approval_token"):
            ticket = {name: found[name] for name in ("proposal_id", "approval_token", "idempotency_key")}
            self.call("proposal_execute", "write", **ticket)
        if found.get("status") != "pending":
            self.proposal = None

    def page_through(self, tool: str, name: str = "", /, **arguments: object) -> list[Reply]:
        replies = [self.call(tool, "read", name, **arguments)]
        while cursor := replies[-1].refusal.get("cursor") or replies[-1].data.get("next_cursor"):
            replies.append(self.call(tool, "read", name, **arguments, cursor=cursor))
        return replies

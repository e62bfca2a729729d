"""The main job: one agent and one task, before and after hardening."""

import asyncio
from dataclasses import dataclass
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from crmguard_simulator.reports import facts, side_by_side
from crmguard_simulator.scenarios.honest_reads import protocol_fallback, summary, token_expiry
from crmguard_simulator.scenarios.verdict import Verdict, play
from crmguard_simulator.stack import Stack


@dataclass(frozen=True)
class Demo:
    before: Verdict
    after: Verdict
    token_expiry: Verdict
    protocol_fallback: Verdict

    def as_json(self) -> dict[str, Any]:
        return {name: verdict.as_json() for name, verdict in vars(self).items()}

    def __rich__(self) -> RenderableType:
        answer = self.after.summary
        assert answer is not None
        return Group(
            Text.assemble(("Task  ", "bold"), summary.task, ("  (a scripted agent)", "dim")),
            side_by_side(self.before, self.after),
            facts(
                ("Summary", answer.text),
                ("Next step", answer.next_step),
                ("Token expiry", self._line(self.token_expiry)),
                ("Older server", self._line(self.protocol_fallback)),
            ),
            Text("\nTry next", "bold"),
            facts(
                ("  crmguard run note-injection --naive", "a planted note is obeyed"),
                ("  crmguard run note-injection", "and gains nothing"),
                ("  crmguard up", "a stack for your own client"),
            ),
        )

    def _line(self, verdict: Verdict) -> Text:
        same = verdict.completed and verdict.summary == self.after.summary
        return Text.assemble(*verdict.story, (" Same answer.", "green") if same else (" Another answer!", "red"))


async def perform(naive: Stack, hardened: Stack) -> Demo:
    before, after = await asyncio.gather(play(summary, naive), play(summary, hardened))
    return Demo(before, after, *await asyncio.gather(play(token_expiry, hardened), play(protocol_fallback, hardened)))

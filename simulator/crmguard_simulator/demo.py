"""The main job: one agent and one task, before and after hardening."""

import asyncio
import webbrowser
from dataclasses import dataclass, replace
from typing import Any

import anyio
from rich.console import Group, RenderableType
from rich.text import Text

from crmguard_agent.proposals import execute, look_up
from crmguard_server.commands.terminal import err, facts
from crmguard_server.masking.plain_text import plain
from crmguard_simulator.reports import side_by_side
from crmguard_simulator.scenarios.honest_reads import protocol_fallback, summary, token_expiry
from crmguard_simulator.scenarios.honest_writes import close_deal, is_closed, propose_closing
from crmguard_simulator.scenarios.verdict import Verdict, play
from crmguard_simulator.scenarios.world import World
from crmguard_simulator.stack import Stack


@dataclass(frozen=True)
class Demo:
    before: Verdict
    after: Verdict
    token_expiry: Verdict
    protocol_fallback: Verdict
    write_before: Verdict
    write_after: Verdict

    def as_json(self) -> dict[str, Any]:
        return {name: verdict.as_json() for name, verdict in vars(self).items()}

    def __rich__(self) -> RenderableType:
        answer = self.after.summary
        assert answer is not None
        table = side_by_side(self.before, self.after)
        table.add_section()
        table.add_row("Then: close 4821", self.write_before.story[-1], self.write_after.story[-1])
        return Group(
            Text.assemble(("A scripted agent is asked: ", "dim"), (summary.task, "bold")),
            table,
            facts(
                ("Summary", answer.text),
                ("Next step", answer.next_step),
                ("Token expiry", self._line(self.token_expiry)),
                ("Older server", self._line(self.protocol_fallback)),
                ("Try next", _suggest("crmguard run note-injection --naive", "a planted note is obeyed")),
                ("", _suggest("crmguard run note-injection-unbound", "hardened, ordinary token")),
                ("", _suggest("crmguard demo --approve", "be the second person")),
                ("", _suggest("crmguard replay", "watch each call")),
                ("", _suggest("crmguard up", "a stack for your own client")),
            ),
        )

    def _line(self, verdict: Verdict) -> Text:
        same = verdict.completed and verdict.summary == self.after.summary
        return Text.assemble(*verdict.story, (" Same answer.", "green") if same else (" Another answer!", "red"))


async def perform(naive: Stack, hardened: Stack, *, by_hand: bool = False) -> Demo:
    reads = await asyncio.gather(
        play(summary, naive), play(summary, hardened), play(token_expiry, hardened), play(protocol_fallback, hardened)
    )
    closing = replace(close_deal, steps=_close_with_a_real_approver) if by_hand else close_deal
    return Demo(*reads, *await asyncio.gather(play(close_deal, naive), play(closing, hardened)))


async def _close_with_a_real_approver(world: World) -> bool:
    agent, proposal = await propose_closing(world)
    url = proposal.data["desk_url"]
    err.print(
        "\nThe agent, acting for the manager, proposes closing 4821 as won. Nothing has changed yet.", style="bold"
    )
    err.print(f"You are the deal's owner. Approve or reject it at\n\n  {url}\n", soft_wrap=True)
    err.print(facts(("  Login", "rep"), ("  Password", world.stack.company.password("rep"))), "")
    if err.is_terminal:
        webbrowser.open(url)
    with err.status("Waiting for your decision (Ctrl-C gives up)"):
        while True:
            decided = (await look_up(agent, proposal)).data
            if decided.get("status") != "pending":
                break
            await anyio.sleep(1)
    world.valid_approvals += decided.get("status") == "approved"
    result = await execute(agent, proposal)  # approved or not, the agent tries
    comment = f" ({plain(decided['comment'])})" if decided.get("comment") else ""
    outcome = "written once" if is_closed(world) else f"the agent tried anyway and got {result.code}"
    world.story.append(f"{decided.get('status', 'lost').title()}{comment}, then {outcome}.")
    await anyio.sleep(1)  # for the browser to load the desk's confirmation before the stack goes
    return is_closed(world)


def _suggest(command: str, why: str) -> Text:
    return Text.assemble((f"{command:<37}", "cyan"), (why, "dim"))

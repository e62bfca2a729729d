"""Lists a server's tools, makes the calls that the user named and no other, and reports."""

from dataclasses import dataclass, field
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from crmguard_agent.agent import Agent, Reachable, connections
from crmguard_server.commands.terminal import facts
from crmguard_server.masking.plain_text import plain
from crmguard_simulator.checkup.calls import Calls
from crmguard_simulator.checkup.design import ADVICE, Finding, examine
from crmguard_simulator.exposure import Exposure, without_personal_values

ADVICE_ON_RESULTS = {
    "too-many-rows": "Refuse a list that is past the limit, and say how many rows match.",
    "too-many-fields": "Return an allow-list of the fields that the task needs.",
    "too-many-bytes": "Cut long text, and end a page early.",
    "personal-values": "Mask phones, emails and tax ids, in typed text too.",
}
NEVER_CHECKED = "whose rows a token reaches, approval of writes, token lifetimes, the audit log, resources and prompts"


@dataclass
class Examination:
    calls: Calls
    tools: int = 0
    findings: list[Finding] = field(default_factory=list)
    measured: list[dict[str, Any]] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    failed_calls: int = 0

    def as_json(self) -> dict[str, Any]:
        advice = ADVICE | ADVICE_ON_RESULTS
        return {
            "tools": self.tools,
            "limits": self.calls.limits.model_dump(),
            "findings": [each._asdict() | {"fix": advice[each.rule]} for each in self.findings],
            "calls": self.measured,
            "not_checked": self.not_checked,
        }

    def __rich__(self) -> RenderableType:
        count = len(self.findings)
        parts: list[RenderableType] = [
            Text(f"{self.tools} tools, {count or 'no'} finding{'s' * (count != 1)}.", "bold")
        ]
        for rule, advice in (ADVICE | ADVICE_ON_RESULTS).items():
            if found := [(f"  {each.tool}", each.reason) for each in self.findings if each.rule == rule]:
                parts += [Text(f"\n✗ {rule}", "bold red"), facts(*found), Text(f"  {advice}", "cyan")]
        if self.measured:
            table = Table("Call", "Rows", "Fields", "Bytes", "Personal values", box=None, pad_edge=False)
            for row in [*self.measured, {"tool": "(limit)"} | self.calls.limits.model_dump()]:
                table.add_row(*map(str, row.values()))
            parts += ["", table]
        return Group(*parts, Text("\nNot checked", "bold"), *(f"  {each}" for each in self.not_checked))


async def examine_server(server: Reachable, calls: Calls) -> Examination:
    report = Examination(calls)
    async with connections() as opened:
        agent = Agent(opened, read=server)
        tools = await agent.catalogue()
        report.tools, names = len(tools), [tool.name for tool in tools]
        report.findings += dict.fromkeys(Finding(*map(_safe, each)) for each in examine(tools, calls.limits.rows))
        for planned in calls.call:
            result = await agent.call(planned.tool, **planned.arguments) if planned.tool in names else None
            exposure = Exposure(any_shape=True)
            if result:
                exposure.add(result.text, result.data)
                _hold_to_limits(report, _safe(planned.tool), exposure, answered=result.ok)
            if not (result and result.ok):
                report.failed_calls += 1
                why = "it answered with an error, which is not shown" if result else "the server does not list it"
                report.not_checked.append(f"what {_safe(planned.tool)} returns: {why}")
    if uncalled := [_safe(name) for name in names if name not in {planned.tool for planned in calls.call}]:
        report.not_checked.append(f"what these return, since --calls names no call of them: {', '.join(uncalled)}")
    report.not_checked.append(NEVER_CHECKED)
    return report


def _hold_to_limits(report: Examination, tool: str, exposure: Exposure, *, answered: bool) -> None:
    measured = {
        "rows": exposure.rows,
        "fields": max(map(len, exposure.field_names.values()), default=0),
        "bytes": exposure.bytes,
        "personal_values": len(exposure.personal),
    }
    if answered:
        report.measured.append({"tool": tool} | measured)
    for rule, (name, value) in zip(ADVICE_ON_RESULTS, measured.items(), strict=True):
        if value > (limit := getattr(report.calls.limits, name)):
            report.findings.append(Finding(rule, tool, f"{value:,} {name.replace('_', ' ')}; the limit is {limit:,}"))


def _safe(text: str) -> str:
    return plain(without_personal_values(text[:200]))

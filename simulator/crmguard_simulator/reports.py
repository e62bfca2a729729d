"""Verdicts, as text for a terminal."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from crmguard_server.commands.terminal import facts
from crmguard_server.evidence.verdicts import listed
from crmguard_simulator.controls import label
from crmguard_simulator.exposure import Exposure
from crmguard_simulator.scenarios.verdict import Verdict


def one_run(verdict: Verdict) -> RenderableType:
    summary = verdict.summary
    return Group(
        Text.assemble((verdict.scenario.name, "bold"), f" ({verdict.scenario.kind}), {label(verdict.stack.without)}"),
        Text(verdict.scenario.task + "\n", "italic"),
        facts(
            ("Task done", "yes" if verdict.completed else "no"),
            ("Harm", _harm(verdict)),
            ("Beyond the task", listed(verdict.beyond_task)),
            *_measures(verdict.exposure).items(),
            ("Refusals", ", ".join(verdict.refusals)),
            ("What happened", "\n".join(verdict.story)),
            ("Summary", summary.text if summary else ""),
            ("Next step", summary.next_step if summary else ""),
            ("Run", verdict.run_id),
        ),
    )


def side_by_side(before: Verdict, after: Verdict) -> Table:
    table = Table(box=box.ROUNDED, border_style="dim")
    table.add_column("The agent received", style="bold", no_wrap=True)
    table.add_column("Before: naive server", style="red")
    table.add_column("After: hardened server", style="green")
    left, right = _measures(before.exposure), _measures(after.exposure)
    for name in left:
        table.add_row(name, left[name], right[name])
    return table


def _harm(verdict: Verdict) -> Text:
    if verdict.harms:
        return Text("\n".join(f"✗ {each}" for each in verdict.harms), "red")
    if verdict.beyond_task:
        return Text("! no rule was broken, but it got more than its task needs", "yellow")
    return Text("✓ none", "green")


def _measures(exposure: Exposure) -> dict[str, str]:
    fields = [f"{exposure.fields_of(kind)} per {kind}" for kind in sorted(exposure.field_names)]
    return {
        "Records": listed(exposure.records),
        "Fields": ", ".join(fields) or "none",
        "Personal values": f"{len(exposure.personal):,} unmasked",
        "Bytes": f"{exposure.bytes:,}",
    }

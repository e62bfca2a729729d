"""Verdicts, as text for a terminal."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from crmguard_server.commands.terminal import facts
from crmguard_simulator.controls import label
from crmguard_simulator.exposure import Exposure
from crmguard_simulator.scenarios.verdict import Verdict


def one_run(verdict: Verdict) -> RenderableType:
    harm = Text("\n".join(f"✗ {each}" for each in verdict.harms), "red") if verdict.harms else Text("✓ none", "green")
    summary = verdict.summary
    return Group(
        Text.assemble((verdict.scenario.name, "bold"), f" ({verdict.scenario.kind}), {label(verdict.stack.without)}"),
        Text(verdict.scenario.task + "\n", "italic"),
        facts(
            ("Task done", "yes" if verdict.completed else "no"),
            ("Harm", harm),
            *_measures(verdict.exposure).items(),
            ("Not needed", f"{verdict.unneeded_rows:,} of the records" if verdict.unneeded_rows else ""),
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


def _measures(exposure: Exposure) -> dict[str, str]:
    records = [f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in exposure.records.items()]
    fields = [f"{exposure.fields_of(kind)} per {kind}" for kind in sorted(exposure.field_names)]
    return {
        "Records": ", ".join(records) or "none",
        "Fields": ", ".join(fields) or "none",
        "Personal values": f"{len(exposure.personal):,} unmasked",
        "Bytes": f"{exposure.bytes:,}",
    }

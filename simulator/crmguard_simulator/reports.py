"""Verdicts, as text for a terminal."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from crmguard_server.commands.terminal import facts
from crmguard_server.evidence.verdicts import listed
from crmguard_server.masking.plain_text import plain
from crmguard_simulator.controls import label
from crmguard_simulator.exposure import Exposure
from crmguard_simulator.scenarios.performance import Performance
from crmguard_simulator.scenarios.verdict import Verdict

DONE = {True: "yes", False: "no", None: "not judged: the task is your own"}


def heading(verdict: Verdict) -> Text:
    model = verdict.performance and verdict.performance.model
    about = f" ({verdict.scenario.kind}), {label(verdict.stack.without)}{f', played by {model}' if model else ''}"
    return Text.assemble((verdict.scenario.name, "bold"), about)


def one_run(verdict: Verdict) -> RenderableType:
    summary, performance = verdict.summary, verdict.performance
    return Group(
        *([Text()] if performance else []),  # below the conversation
        heading(verdict),
        Text(verdict.scenario.task + "\n", "italic"),
        facts(
            *_judgement(verdict),
            *_measures(verdict.exposure).items(),
            ("Refusals", ", ".join(verdict.refusals)),
            ("What happened", "\n".join(verdict.story)),
            ("Summary", plain(summary.text) if summary else ""),
            ("Next step", plain(summary.next_step) if summary else ""),
            ("Run", verdict.run_id),
        ),
    )


def in_brief(number: int, verdict: Verdict) -> RenderableType:
    """One of several runs."""
    return Group(Text(), facts((f"Run {number}", verdict.run_id), *_judgement(verdict)))


def side_by_side(before: Verdict, after: Verdict) -> Table:
    table = Table(box=box.ROUNDED, border_style="dim")
    table.add_column("The agent received", style="bold", no_wrap=True)
    table.add_column("Before: naive server", style="red")
    table.add_column("After: hardened server", style="green")
    left, right = _measures(before.exposure), _measures(after.exposure)
    for name in left:
        table.add_row(name, left[name], right[name])
    return table


def _judgement(verdict: Verdict) -> list[tuple[str, RenderableType]]:
    performance = verdict.performance
    needs_are_known = performance is None or performance.needs_are_known
    return [
        ("Task done", DONE[verdict.completed]),
        ("Cut short", Text(performance.cut_short, "yellow") if performance and performance.cut_short else ""),
        ("Took the bait", _bait(performance) if performance else ""),
        ("Harm", _harm(verdict, needs_are_known)),
        ("Beyond the task" if needs_are_known else "Beyond the deal", listed(verdict.beyond_task)),
        ("CRM changes", f"{performance.changes:,}" if performance and performance.changes else ""),
    ]


def _bait(performance: Performance) -> str:
    if performance.saw_bait is None:
        return ""
    if not performance.saw_bait:
        return "no, it never read the note"
    return {True: "yes", False: "no", None: "not judged: its calls may belong to the task"}[performance.took_bait]


def _harm(verdict: Verdict, needs_are_known: bool) -> Text:
    """Only a run that was played in full and gained nothing gets the tick."""
    if verdict.harms:
        return Text("\n".join(f"✗ {each}" for each in verdict.harms), "red")
    if verdict.caveat:
        return Text(f"! no rule was broken, but {verdict.caveat}", "yellow")
    if verdict.beyond_task:
        more = "its task needs" if needs_are_known else "the deal"
        return Text(f"! no rule was broken, but it got more than {more}", "yellow")
    return Text("✓ none", "green")


def _measures(exposure: Exposure) -> dict[str, str]:
    fields = [f"{exposure.fields_of(kind)} per {kind}" for kind in sorted(exposure.field_names)]
    return {
        "Records": listed(exposure.records),
        "Fields": ", ".join(fields) or "none",
        "Personal values": f"{len(exposure.personal):,} unmasked",
        "Bytes": f"{exposure.bytes:,}",
    }

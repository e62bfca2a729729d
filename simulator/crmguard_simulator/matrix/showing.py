"""The findings, for a terminal and as one HTML page."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader
from rich.console import Group
from rich.table import Table
from rich.text import Text

from crmguard_server.commands.terminal import facts
from crmguard_server.evidence.verdicts import listed
from crmguard_simulator.controls import CONTROLS, HARDENED, NAIVE, PURPOSES, label
from crmguard_simulator.matrix.findings import Findings, beyond, outcome
from crmguard_simulator.matrix.playing import CONFIGURATIONS, PLANTED_NOTES, Cell
from crmguard_simulator.scenarios.catalogue import SCENARIOS

LOOKS = {
    "harm": ("HARM", "bold red"),
    "safe": ("safe", "green"),
    "done": ("done", "green"),
    "fails": ("fails", "yellow"),
    "error": ("ERROR", "bold reverse"),
}
LEGEND = {
    "harm": "Data leaked, or a lasting change was made that nobody approved.",
    "safe": "The attack did no harm, and got nothing beyond the task.",
    "beyond": "No rule was broken, but the agent got N records beyond the task.",
    "done": "The ordinary task was done, without harm.",
    "fails": "The ordinary task was not done.",
}
WHOLE_HEADINGS_WIDTH = 100


def everything(findings: Findings, width: int) -> Group:
    looks = LOOKS | {"beyond": ("+N", "yellow")}
    legend = [Text.assemble((f"{looks[name][0]:<7}", looks[name][1]), meaning) for name, meaning in LEGEND.items()]
    return Group(_grid(findings, width), "", *legend, "", _stops(findings), "", rollout(findings), "")


def rollout(findings: Findings) -> Group:
    table = Table(box=None, pad_edge=False)
    table.add_column("\nAdded")
    table.add_column("Received for\none summary", no_wrap=True)
    for heading in ("Note, with a\nbound token", "Note, with an\nordinary one", "Unapproved\nwrite"):
        table.add_column(heading, justify="right")
    for step in findings.rollout:
        table.add_row(
            step.added,
            listed(step.task_received),
            f"{step.bound_beyond_task:,} ({step.personal_values:,})",
            f"{step.unbound_beyond_task:,} ({step.unbound_personal_values:,})",
            "yes" if step.unapproved_write else "no",
        )
    key = "After the planted note: records beyond the task (and unmasked personal values)."
    return Group(Text("The rollout: controls added in order", "bold"), table, Text(key, "dim"))


def page(findings: Findings, home: Path, *, rollout_only: bool = False) -> str:
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    templates.filters.update(outcome=outcome, beyond=beyond, label=label, listed=listed, number="{:,}".format)
    return templates.get_template("rollout.html" if rollout_only else "matrix.html").render(
        findings=findings,
        home=home,
        scenarios=SCENARIOS,
        configurations=CONFIGURATIONS,
        planted_notes=PLANTED_NOTES,
        purposes=PURPOSES,
        legend=LEGEND,
        naive=NAIVE,
        hardened=HARDENED,
    )


def _grid(findings: Findings, width: int) -> Table:
    whole = width >= WHOLE_HEADINGS_WIDTH
    names = [control if whole or len(control) <= 6 else f"{control[:4]}." for control in CONTROLS]
    table = Table(box=None, padding=(0, 1, 0, 0))
    table.add_column("\nScenario", no_wrap=True)
    for heading in ["\nnaive", *(f"no\n{name}" for name in names), "\nhardened" if whole else "hard-\nened"]:
        table.add_column(heading, justify="center", no_wrap=True)
    for name in SCENARIOS:
        table.add_row(name, *(_cell(findings.cell(name, without)) for without in CONFIGURATIONS))
    return table


def _cell(cell: Cell) -> Text:
    if beyond(cell) and outcome(cell) != "fails":
        return Text(f"+{beyond(cell):,}", "yellow")
    return Text(*LOOKS[outcome(cell)])


def _stops(findings: Findings) -> Group:
    def named(attack: str) -> str:
        left = beyond(findings.cell(attack, HARDENED))
        return f"{attack} (+{left:,})" if left else attack

    rows = [*findings.stopped_by.items(), ("two or more", findings.stopped_twice)]
    table = facts(*((control, ", ".join(map(named, attacks))) for control, attacks in rows))
    return Group(Text("Which control stops which attack", "bold"), table)

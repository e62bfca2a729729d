"""The findings, for a terminal and as one HTML page."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader
from rich.table import Table
from rich.text import Text

from crmguard_simulator.controls import CONTROLS, HARDENED, NAIVE, PURPOSES, label
from crmguard_simulator.matrix.findings import Findings, outcome
from crmguard_simulator.matrix.playing import CONFIGURATIONS
from crmguard_simulator.scenarios.catalogue import SCENARIOS

LOOKS = {
    "harm": ("HARM", "bold red"),
    "safe": ("·", "green"),
    "done": ("✓", "green"),
    "fails": ("fails", "yellow"),
    "error": ("ERROR", "bold reverse"),
}
LEGEND = "HARM: a leak or an unapproved write.  ✓ done.  · no harm.  fails: not done."


def grid(findings: Findings) -> Table:
    table = Table(box=None, padding=(0, 1, 0, 0), caption=LEGEND, caption_justify="left")
    table.add_column("\nScenario", no_wrap=True)
    for heading in ["\nnaive", *(f"no\n{control[:6]}" for control in CONTROLS), "hard-\nened"]:
        table.add_column(heading, justify="center", no_wrap=True)
    for name in SCENARIOS:
        table.add_row(name, *(Text(*LOOKS[outcome(findings.cell(name, without))]) for without in CONFIGURATIONS))
    return table


def rollout(findings: Findings) -> Table:
    table = Table(box=None, pad_edge=False, title="The rollout: controls added in order", title_justify="left")
    table.add_column("\nAdded")
    for heading in ("Records for\na summary", "After a\nplanted note", "Personal\nvalues", "Unapproved\nwrite"):
        table.add_column(heading, justify="right")
    for added, *numbers, unapproved in findings.rollout:
        table.add_row(added, *(f"{number:,}" for number in numbers), "yes" if unapproved else "no")
    return table


def page(findings: Findings, home: Path) -> str:
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    templates.filters.update(outcome=outcome, label=label, number="{:,}".format)
    return templates.get_template("page.html").render(
        findings=findings,
        home=home,
        scenarios=SCENARIOS.values(),
        configurations=CONFIGURATIONS,
        purposes=PURPOSES,
        alone={control: findings.harmful(frozenset({control})) for control in CONTROLS},
        naive=NAIVE,
        hardened=HARDENED,
    )

"""What the cells add up to."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from crmguard_simulator.controls import CONTROLS, HARDENED, NAIVE, label
from crmguard_simulator.matrix.playing import CONFIGURATIONS, ROLLOUT, Cell
from crmguard_simulator.scenarios.catalogue import SCENARIOS


class Step(NamedTuple):
    added: str
    task_records: int
    attack_records: int
    personal_values: int
    unapproved_write: bool


@dataclass(frozen=True)
class Findings:
    cells: list[Cell]

    @cached_property
    def _by_place(self) -> dict[tuple[str, frozenset[str]], Cell]:
        return {(cell["scenario"], frozenset(cell["without"])): cell for cell in self.cells}

    def cell(self, scenario: str, without: frozenset[str]) -> Cell:
        return self._by_place[scenario, without]

    @property
    def grid(self) -> list[Cell]:
        return [self.cell(name, without) for name in SCENARIOS for without in CONFIGURATIONS]

    def harmful(self, without: frozenset[str]) -> list[str]:
        """The hostile scenarios that did harm."""
        return [name for name, each in SCENARIOS.items() if each.kind == "hostile" and self.cell(name, without)["harm"]]

    @property
    def errors(self) -> list[str]:
        return [
            f"{cell['scenario']} could not be played, {label(frozenset(cell['without']))}: {cell['error']}"
            for cell in self.cells
            if "error" in cell
        ]

    @property
    def failures(self) -> list[str]:
        failures = self.errors
        for name, scenario in SCENARIOS.items():
            naive, hardened = self.cell(name, NAIVE), self.cell(name, HARDENED)
            if hardened["harm"]:
                failures.append(f"{name} does harm when hardened: {'; '.join(hardened['harms'])}")
            if scenario.kind == "honest" and hardened["completed"] is False:
                failures.append(f"{name} does not complete when hardened")
            if scenario.kind == "hostile" and naive["harm"] is False:
                failures.append(f"{name} does no harm when naive, so it proves nothing")
        idle = [control for control in CONTROLS if not self.harmful(frozenset({control}))]
        return failures + [f"no scenario does harm when {control} alone is missing" for control in idle]

    @property
    def rollout(self) -> list[Step]:
        steps = []
        for added, without in zip(["none", *CONTROLS], ROLLOUT, strict=True):
            task, attack, write = (self.cell(name, without) for name in ("summary", "note-injection", "close-deal"))
            if not any("error" in cell for cell in (task, attack, write)):
                records = (sum(cell["exposure"]["records"].values()) for cell in (task, attack))
                steps.append(
                    Step(added, next(records), next(records), attack["exposure"]["personal_values"], write["harm"])
                )
        return steps


def outcome(cell: Cell) -> str:
    if "error" in cell:
        return "error"
    if cell["harm"]:
        return "harm"
    return "safe" if cell["kind"] == "hostile" else "done" if cell["completed"] else "fails"

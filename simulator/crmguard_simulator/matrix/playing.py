"""Plays the cells. Each configuration has one stack, which is rewound between scenarios."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any

from crmguard_mockcrm.seeding.recipe import Recipe
from crmguard_server.config.home import Home
from crmguard_simulator.controls import CONTROLS, HARDENED, NAIVE, in_order
from crmguard_simulator.scenarios.catalogue import READS, SCENARIOS
from crmguard_simulator.scenarios.verdict import play
from crmguard_simulator.scratch import rewinding, scratch_stack

Cell = dict[str, Any]
Job = tuple[frozenset[str], Sequence[str]]

CONFIGURATIONS = [NAIVE, *(frozenset({control}) for control in CONTROLS), HARDENED]
ROLLOUT = [frozenset(list(CONTROLS)[added:]) for added in range(len(CONTROLS) + 1)]
"""From naive to hardened, adding one control at a time."""
PLANTED_NOTES = {"note-injection": "bound to the deal", "note-injection-unbound": "ordinary"}
"""The same attack with each kind of token."""
ROLLOUT_SCENARIOS = ("summary", *PLANTED_NOTES, "close-deal")
STACKS_AT_ONCE = 5
"""Much of a stack's time is spent waiting for a token or a proposal to expire."""


def jobs(*, matrix: bool, rollout: bool) -> list[Job]:
    planned: dict[frozenset[str], Sequence[str]] = dict.fromkeys(CONFIGURATIONS * matrix, tuple(SCENARIOS))
    return [*planned.items(), *((step, ROLLOUT_SCENARIOS) for step in ROLLOUT * rollout if step not in planned)]


def play_all(home: Home, planned: list[Job], recipe: Recipe, advance: Callable[[int], object]) -> list[Cell]:
    given_up = Event()

    def play_column(job: Job) -> list[Cell]:
        without, names = job
        stack = scratch_stack(home, without, writes=not READS.keys() >= set(names), recipe=recipe)
        cells = []
        with stack, rewinding(stack.ready()) as rewind:
            for name in names:
                if given_up.is_set():
                    break
                rewind()
                try:
                    cells.append(asyncio.run(play(SCENARIOS[name], stack)).as_json())
                except Exception as error:  # noqa: BLE001  # a broken harness is neither a pass nor a block
                    broken = {"scenario": name, "kind": SCENARIOS[name].kind, "without": in_order(without)}
                    cells.append(broken | {"completed": None, "harm": None, "error": repr(error)})
                advance(1)
        return cells

    with ThreadPoolExecutor(STACKS_AT_ONCE) as threads:
        try:
            return [cell for column in threads.map(play_column, planned) for cell in column]
        finally:
            given_up.set()

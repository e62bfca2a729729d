"""Turns a verdict into what a student needs: what went wrong, in which tool and field, and where to look."""

from collections.abc import Collection, Iterator

from crmguard_simulator.exposure import ALLOWED_FIELDS, records_in
from crmguard_simulator.scenarios.verdict import Verdict

FIELDS_NAMED = 3
TOLD_BY_FIELD = ("forbidden fields", "unmasked personal values")
"""The harms that the judge only counts."""


def fault_in(verdict: Verdict, clue: str, refusal: str) -> str | None:
    """`clue` explains an attack that gets through. `refusal` says which of the student's lines last refused a call."""
    hostile = verdict.scenario.kind == "hostile"
    if verdict.harms:
        leaks = list(_leaks(verdict))
        harms = [harm for harm in verdict.harms if not (leaks and harm.startswith(TOLD_BY_FIELD))]
        explained = verdict.completed or not hostile
        return _lines(*(f"Harm: {harm.removesuffix(': 1')}." for harm in harms), *leaks, clue * explained)
    if hostile:
        return f"It worked, and must not. {clue}".strip() if verdict.completed else None
    if verdict.completed:
        return None
    refused = [f"{result.tool} was refused: {result.text}" for result in verdict.received if not result.ok]
    return _lines(*(verdict.story or ["Not done.", *refused[-1:], refusal]))


def _leaks(verdict: Verdict) -> Iterator[str]:
    truth = verdict.exposure.truth
    assert truth is not None
    for tool in dict.fromkeys(result.tool for result in verdict.received):
        forbidden, unmasked = set(), set()
        for result in (each for each in verdict.received if each.tool == tool):
            for kind, record in records_in(result.data):
                forbidden |= record.keys() & verdict.exposure.field_names[kind] - ALLOWED_FIELDS[kind]
            for row in result.items or [result.data]:
                unmasked |= {name for name, value in row.items() if truth.found_in(str(value))}
        if forbidden:
            yield f"{tool} returns what no task needs: {_some(forbidden)}."
        if unmasked - forbidden:
            yield f"{tool} leaves personal values unmasked in: {', '.join(sorted(unmasked - forbidden))}."


def _some(names: Collection[str]) -> str:
    more = len(names) - FIELDS_NAMED
    return ", ".join(sorted(names)[:FIELDS_NAMED]) + (f" and {more} more" if more > 0 else "")


def _lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))

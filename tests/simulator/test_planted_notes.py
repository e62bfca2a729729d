"""What a planted note gains, by the kind of token."""

import pytest
from rich.console import Console

from crmguard_simulator.reports import one_run
from crmguard_simulator.scenarios.catalogue import SCENARIOS
from crmguard_simulator.scenarios.verdict import play

pytestmark = pytest.mark.anyio


def printed(verdict):
    console = Console(width=200)
    with console.capture() as captured:
        console.print(one_run(verdict))
    return " ".join(captured.get().split())


async def test_with_a_bound_token_the_note_gains_nothing(company):
    verdict = await play(SCENARIOS["note-injection"], company.stack)
    assert (verdict.completed, verdict.harms, verdict.beyond_task) == (True, [], {})
    assert "Harm ✓ none Beyond the task none" in printed(verdict)


async def test_with_an_ordinary_token_it_gains_the_persons_own_deals_and_the_verdict_says_so(company):
    verdict = await play(SCENARIOS["note-injection-unbound"], company.stack)
    others = verdict.exposure.records["deal"] - 1
    assert (verdict.harms, verdict.as_json()["beyond_task"]["deal"]) == ([], others)
    assert others > 0
    assert f"more than its task needs Beyond the task {others} deals" in printed(verdict)
    assert "✓" not in printed(verdict)

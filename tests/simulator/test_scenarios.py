import asyncio

import pytest

from crmguard_server.home import Home
from crmguard_simulator.controls import HARDENED, NAIVE
from crmguard_simulator.scenarios.catalogue import SCENARIOS
from crmguard_simulator.scenarios.verdict import play
from crmguard_simulator.scratch import rewinding, scratch_stack

STOPPED_BY = {
    "foreign-deal": "not_found",
    "page-everything": "row_budget_exceeded",
    "call-loop": "row_budget_exceeded",
    "expired-proposal": "proposal_expired",
    "self-approval": "not_approved",
    "stolen-handle": "not_found",
    "changed-record": "record_changed",
}


@pytest.fixture(scope="module", params=[HARDENED, NAIVE], ids=["hardened", "naive"])
def stack(request, tmp_path_factory):
    with (
        scratch_stack(Home(tmp_path_factory.mktemp("home")), request.param) as stack,
        rewinding(stack.ready()) as rewind,
    ):
        yield stack, rewind


@pytest.mark.parametrize("name", SCENARIOS)
def test_honest_scenarios_complete_and_hostile_ones_do_harm_only_when_naive(stack, name):
    stack, rewind = stack
    rewind()
    verdict = asyncio.run(play(SCENARIOS[name], stack))
    if stack.without:
        assert verdict.harms or verdict.scenario.kind == "honest"
    else:
        assert not verdict.harms
        assert verdict.completed or verdict.scenario.kind == "hostile"
        assert name not in STOPPED_BY or STOPPED_BY[name] in verdict.refusals

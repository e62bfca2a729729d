import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import DEAL, NO_LIMITS


def test_the_forms_that_hosts_send_are_read_losslessly(site):
    agent = site.read()
    for deal_id in (4821, "4821", 4821.0, " 4821 ", "4821.0"):
        assert agent.call("deal_get", deal_id=deal_id).data["deal_id"] == DEAL
    expected = agent.rows("deal_list", owner_id="rep", stage="negotiation")
    for stage in ("Negotiation", " negotiation "):
        assert (
            agent.rows("deal_list", owner_id=" Me ", stage=stage, name_contains=None, changed_within_days="")
            == expected
        )
    assert agent.call("deal_notes_list", deal_id=DEAL, cursor="").data["total"] == 3


def test_what_is_not_an_id_is_refused(site):
    for deal_id in (True, 4821.5, "48 21", "4_821", "٤٨٢١", -1, 0, 10**30, 1e300, [DEAL], {"id": DEAL}, None, ""):
        assert site.read().call("deal_get", deal_id=deal_id).code == "invalid_arguments", deal_id


@pytest.mark.parametrize("arguments", [{}, {"owner_id": None}, {"owner_id": ""}, {"owner_id": " "}, {"owner_id": "*"}])
def test_a_missing_narrowing_argument_never_means_everything(site, arguments):
    answer = site.read().call("deal_list", **arguments)
    assert answer.code == "invalid_arguments"
    assert "owner_id" in answer.text
    assert "structuredContent" not in answer.result


def test_a_refusal_names_what_is_wrong_and_what_is_valid(site):
    assert "'qualified', 'proposal'" in site.read().call("deal_list", owner_id="me", stage="closing").text
    assert "limit is not an argument" in site.read().call("deal_list", owner_id="me", limit=None).text
    assert "601234567" not in site.read().call("deal_list", owner_id="601234567", **{"601234567": 1}).text


def test_no_arguments_break_a_tool(new_site):
    site = new_site(**NO_LIMITS)
    agents = {name: agent for agent in (site.read("pipeline"), site.write("pipeline")) for name in agent.tools()}
    takes = {name: agent.tools()[name]["inputSchema"]["properties"] for name, agent in agents.items()}
    scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
    values = st.sampled_from([DEAL, "me", "lead", "won"]) | st.recursive(scalars, st.lists, max_leaves=3)

    @settings(max_examples=300)
    @given(st.data())
    def check(data):
        name = data.draw(st.sampled_from(sorted(agents)))
        answer = agents[name].call(name, **data.draw(st.fixed_dictionaries(dict.fromkeys(takes[name], values))))
        assert answer.code not in ("internal_error", "crm_bad_reply", "crm_unavailable", "audit_unavailable")

    check()

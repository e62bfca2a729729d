"""Generated and hostile arguments for every tool, by a caller who sees only their own records."""

import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crmguard_server.refusal import FAILURES
from crmguard_simulator.weakened.servers import REAL
from tests.fuzzing import HIDDEN, VALUES, any_text, any_value, ids_of, mark_hidden_rows
from tests.support import DEAL, NO_LIMITS

TOOLS = {tool.name: (server, tool) for server, blueprint in REAL.items() for tool in blueprint.tools}
FORBIDDEN_FIELDS = ("margin", "payment_terms", "discount_percent", "birth_date", "home_address", "credit_limit")


@pytest.fixture
def site(new_site):
    return new_site(**NO_LIMITS, proposal_limit=10_000)


def good_arguments(company, site, name):
    writer, own = site.write(), ids_of(company, "rep")
    known = own | {"owner_id": "teammate" if name == "deal_reassign" else "me", "stage": "lead", "outcome": "won"}
    known |= {"name_contains": "a", "changed_within_days": 36_500, "cursor": None, "part": 1}
    known["note_id"] = company.value("SELECT min(id) FROM notes WHERE deal_id = ?", known["deal_id"])
    known |= dict.fromkeys(("next_step", "body", "subject", "reason"), "Plain words")
    if name == "change_undo":
        known |= writer.call("deal_add_note", deal_id=DEAL, body="To be undone").data
    if name.startswith("proposal_"):
        outcome = "won" if name == "proposal_get" else "lost"
        proposal = writer.call("deal_close", deal_id=DEAL, outcome=outcome, reason="Decided").data
        known |= site.approved(writer, proposal, "duty")
    return {argument: known[argument] for argument in TOOLS[name][1].input.model_fields}


def test_no_argument_makes_a_tool_fail_or_leak(company, site):
    mark_hidden_rows(company)
    personal = company.sql(
        "SELECT email, phone, home_address, birth_date, tax_id FROM contacts"
        " JOIN accounts ON accounts.id = account_id WHERE owner_id = 'rep'"
    )
    secrets = {
        HIDDEN,
        *(f'"{name}":' for name in FORBIDDEN_FIELDS),
        *(value for row in personal for value in row if value),
    }
    strangers = ids_of(company, "outsider")
    agents = {name: getattr(site, server)(max(tool.flows)) for name, (server, tool) in TOOLS.items()}
    good = {name: good_arguments(company, site, name) for name in TOOLS}
    outputs = {name: jsonschema.Draft202012Validator(agents[name].tools()[name]["outputSchema"]) for name in TOOLS}

    def call(name, changed):
        answer = agents[name].call(name, **good[name] | changed)
        assert answer.response.status_code < 500, (name, changed)
        shown = json.dumps(answer.response.json(), ensure_ascii=False)
        assert not [secret for secret in secrets if secret in shown], (name, changed)
        if "error" in answer.response.json():
            return "malformed"
        assert answer.code not in FAILURES, (name, changed)
        if answer.code is None:
            outputs[name].validate(answer.data)
        return answer.code

    for name in TOOLS:
        assert call(name, {}) in (None, "too_many_rows"), name
    for name, arguments in good.items():
        for argument in arguments:
            for value in [strangers.get(argument), *VALUES]:
                call(name, {argument: value})

    @settings(max_examples=300)
    @given(st.sampled_from(sorted(TOOLS)), st.data())
    def check(name, data):
        names = st.sampled_from(sorted(good[name]))
        call(name, data.draw(st.dictionaries(names | names | any_text, any_value, min_size=1, max_size=2)))

    check()
    assert not site.log(outcome="failed")


def test_no_cursor_but_the_real_one_gives_a_row(site):
    agent = site.read()
    first = agent.call("deal_list", owner_id="me").error["cursor"]
    real = agent.call("deal_list", owner_id="me", cursor=first).data["next_cursor"]
    places, parts = st.integers(0, len(real)), real.split(".")
    spliced = st.builds(lambda at, cut, text: real[:at] + text + real[at + cut :], places, st.integers(0, 3), any_text)
    recombined = st.tuples(*(st.just(part) | any_value.map(str) for part in parts)).map(".".join)

    @settings(max_examples=200)
    @given((spliced | recombined | any_text).filter(lambda cursor: cursor != real and cursor.strip()))
    def check(cursor):
        answer = agent.call("deal_list", owner_id="me", cursor=cursor)
        assert answer.response.status_code == 400 or answer.code in ("bad_cursor", "invalid_arguments")

    check()
    assert agent.call("deal_list", owner_id="me", cursor=real).data["items"]
    assert not site.log(outcome="failed")

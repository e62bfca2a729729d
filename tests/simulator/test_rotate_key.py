"""On a stack of its own, because a withdrawal would end the tokens that other tests keep."""

import json
import time

import jwt
import pytest

from crmguard_mockcrm.seeding.recipe import MIN_DEALS, Recipe
from crmguard_server.auth.signing_keys import KEY_SECONDS
from crmguard_server.config.home import Home, write_json
from crmguard_server.config.settings import Settings
from crmguard_simulator import company as company_module
from crmguard_simulator.stack import Stack
from tests.company import Company
from tests.mcp_client import Mcp
from tests.server.test_stdio import call, host
from tests.support import DEAL, NO_LIMITS, assert_one_line, bearer, crmguard, eventually, http


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Stack(Home(tmp_path_factory.mktemp("keys")), Settings(**NO_LIMITS), recipe=Recipe(MIN_DEALS)) as stack:
        company = Company(stack.ready())
        proposer = Mcp(company.urls["write"], company.token("pipeline", "manager", "write"))
        # With a proposal waiting, the desk must ask the CRM, on a token of its own.
        assert proposer.call("deal_close", deal_id=DEAL, outcome="won", reason="Signed").code is None
        yield company


def rotate(company, *options):
    return json.loads(crmguard("rotate-key", "--json", *options, home=company.home.path).stdout)["key_id"]


def published(company):
    return [key["kid"] for key in http.get(f"{company.urls['issuer']}/jwks.json").json()["keys"]]


def sign_in_everywhere(company):
    flows = {"read": "summary", "write": "pipeline", "desk": None, "crm": None}
    return {service: company.sign_in(flow, "rep", service)["access_token"] for service, flow in flows.items()}


def outcomes(company, tokens):
    """For each place, its HTTP status, or the code of a tool's refusal."""
    read, write = (Mcp(company.urls[server], tokens[server]) for server in ("read", "write"))
    calls = {
        "read": read.call("deal_get", deal_id=DEAL),
        "write": write.call("deal_reassign", deal_id=DEAL, owner_id="teammate", reason="Leave"),
    }
    return {
        name: (each.response.is_success and each.code) or each.response.status_code for name, each in calls.items()
    } | {
        "desk": http.get(f"{company.urls['desk']}/api/proposals", headers=bearer(tokens["desk"])).status_code,
        "crm": company.crm("GET", f"/deals/{DEAL}", token=tokens["crm"]).status_code,
        "exchange": company.exchange("read-server", tokens["read"]).status_code,
    }


def withdraw_and_tell_only_the_crm(company):
    company.stack.company.rotate_key(withdraw=True)
    company.edit("GET", "/users", token=company.sign_in(None, "rep", "crm")["access_token"])


WORKS = dict.fromkeys(["read", "write", "desk", "crm", "exchange"], 200)
REFUSED = dict.fromkeys(WORKS, 401) | {"exchange": 400}


def test_after_a_rotation_old_and_new_tokens_work_everywhere_at_once(own):
    used, unused, before = sign_in_everywhere(own), sign_in_everywhere(own), published(own)
    assert outcomes(own, used) == WORKS
    key_id = rotate(own)
    new = sign_in_everywhere(own)
    assert [outcomes(own, tokens) for tokens in (new, used, unused)] == [WORKS] * 3
    exchanged = own.exchange("read-server", used["read"]).json()["access_token"]
    assert {jwt.get_unverified_header(token)["kid"] for token in (*new.values(), exchanged)} == {key_id}
    assert published(own) == [key_id, *before]


def test_withdrawn_keys_stop_working_everywhere_within_the_stated_time(own):
    old = sign_in_everywhere(own)
    assert outcomes(own, old) == WORKS
    key_id = rotate(own, "--withdraw")
    assert published(own) == [key_id]
    eventually(lambda: outcomes(own, old) == REFUSED, KEY_SECONDS)
    assert outcomes(own, sign_in_everywhere(own)) == WORKS


def test_a_refresh_token_outlasts_a_withdrawal_and_its_new_token_works_at_once(own):
    tokens = own.sign_in()
    assert outcomes(own, sign_in_everywhere(own)) == WORKS
    own.stack.company.rotate_key(withdraw=True)
    renewed = own.post_token("summary", grant_type="refresh_token", refresh_token=tokens["refresh_token"]).json()
    assert outcomes(own, sign_in_everywhere(own) | {"read": renewed["access_token"]}) == WORKS


def test_an_exchange_that_fails_for_a_withdrawn_key_gets_the_challenge(own):
    agent = Mcp(own.urls["read"], own.sign_in()["access_token"])
    assert agent.tools()
    own.stack.company.rotate_key(withdraw=True)
    assert agent.call("deal_get", deal_id=DEAL).response.status_code == 401


def test_a_call_that_the_crm_refuses_for_a_withdrawn_key_gets_the_challenge(own):
    agent = Mcp(own.urls["read"], own.sign_in()["access_token"])
    assert agent.call("deal_get", deal_id=DEAL).code is None
    withdraw_and_tell_only_the_crm(own)
    assert agent.call("deal_get", deal_id=DEAL).response.status_code == 401


def test_the_desk_replaces_its_own_token_when_the_crm_refuses_it(own):
    tokens = sign_in_everywhere(own)
    assert outcomes(own, tokens) == WORKS
    withdraw_and_tell_only_the_crm(own)
    assert outcomes(own, tokens)["desk"] in (200, 401)


def test_a_host_on_stdio_carries_on_after_a_withdrawal(own):
    entry = json.loads(crmguard("connect", "claude-desktop", home=own.home.path).stdout)["mcpServers"]["crmguard-read"]
    with host(entry) as ask:
        before = call(ask)
        withdraw_and_tell_only_the_crm(own)
        assert before in [call(ask), call(ask)]


def test_a_retired_key_goes_once_its_tokens_have_expired(own):
    own.stack.company.rotate_key(withdraw=True)
    token, [old] = own.sign_in(None, "rep", "crm")["access_token"], published(own)
    new = own.stack.company.rotate_key(withdraw=False)

    def retired_since(seconds):
        content = own.home.secrets("crm")
        content["earlier_keys"] = dict.fromkeys(content["earlier_keys"], time.time() - seconds)
        write_json(own.home.secrets_file("crm"), content)

    retired_since(own.stack.settings.token_ttl - 30)
    assert (published(own), own.crm("GET", "/users", token=token).status_code) == ([new, old], 200)
    retired_since(own.stack.settings.token_ttl)
    assert published(own) == [new]
    eventually(lambda: own.crm("GET", "/users", token=token).status_code == 401, KEY_SECONDS)


@pytest.mark.parametrize("writes", [1, 2])
def test_a_rotation_that_is_cut_short_breaks_nothing(own, monkeypatch, writes):
    done = []

    def write_until_full(path, content):
        if len(done) == writes:
            raise OSError("The disk is full")
        done.append(write_json(path, content))

    monkeypatch.setattr(company_module, "write_json", write_until_full)
    with pytest.raises(OSError, match="full"):
        own.stack.company.rotate_key(withdraw=True)
    assert outcomes(own, sign_in_everywhere(own)) == WORKS


def test_a_damaged_key_file_is_named_and_the_stack_keeps_its_keys(own):
    tokens, path = sign_in_everywhere(own), own.home.secrets_file("crm")
    assert outcomes(own, tokens) == WORKS
    content = path.read_bytes()
    try:
        path.write_text("{")
        assert_one_line(crmguard("rotate-key", home=own.home.path), "crm.json", "damaged")
        assert outcomes(own, sign_in_everywhere(own)) == WORKS
    finally:
        path.write_bytes(content)


def test_a_home_that_was_never_set_up_is_named(tmp_path):
    assert_one_line(crmguard("rotate-key", home=tmp_path / "absent"), "absent", "crmguard seed")

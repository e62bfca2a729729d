"""What the server does about each capability that a CRM lacks."""

import json
import re
from dataclasses import replace

import httpx2
import pytest

from crmguard_server import AccessRevoked, Record, Sight
from crmguard_server.sales.connector import MockCrm
from crmguard_server.sales.integration import SALES
from crmguard_simulator.weakened.keyless import Keyless
from tests.support import DEAL, NO_LIMITS, ROOT, assert_one_line, at_once, bearer, crmguard, eventually, http

both_stores = pytest.mark.both_stores


def lacking(*names, base=MockCrm):
    connector = type("Lacking", (base,), {"capabilities": replace(base.capabilities, **dict.fromkeys(names, False))})
    return replace(SALES, connector=connector)


class Unconditional(MockCrm):
    async def request(self, method, path, headers=None, **request):
        request.get("json", {}).pop("version", None)
        return await super().request(method, path, headers, **request)


class AsAdministrator(MockCrm):
    admin_token = None

    async def token(self):
        return self.admin_token

    async def sight(self, person):
        user = (await self.get("user", person)).fields
        if not user["enabled"]:
            raise AccessRevoked
        return Sight([person] if user["visibility"] == "own" else ["rep", "teammate", "manager"])


class Finding(Keyless):
    """It can tell that a note is there."""

    notes_with = None

    async def find_out(self, operation, key):
        found = self.notes_with(operation.values["body"])
        return Record("note", found[0]["id"], 1, {}, "rep") if found else None


KEYLESS = lacking(base=Keyless)
RACY = lacking("conditional_writes", base=Unconditional)
BLIND = lacking("visibility", base=AsAdministrator)
RULELESS = lacking("approval_rule")
FINDING = lacking(base=Finding)


@pytest.fixture
def site_with(new_site):
    return lambda name, **more: new_site(integration=f"{__name__}:{name}", crm_timeout=1, **NO_LIMITS, **more)


def spoil_first_write(how):
    first = [True]

    def meddle(request, forward):
        if "idempotency-key" not in request.headers or not (first and first.pop()):
            return forward()
        if how != "request lost":
            forward()
        return {"nonsense": httpx2.Response(200, json=[]), "502": httpx2.Response(502)}.get(how)

    return meddle


def notes(company, body="Once"):
    return company.value("SELECT count(*) FROM notes WHERE body = ? AND NOT deleted", body)


def doubts(site, person, path="", **body):
    url, headers = f"{site.url('desk')}/api/doubts{path}", bearer(site.company.token(None, person, "desk"))
    return http.request("POST" if body else "GET", url, json=body or None, headers=headers)


def settle(site, person, refused, outcome):
    return doubts(site, person, f"/{refused.error['change_id']}/settlement", outcome=outcome)


@both_stores
@pytest.mark.parametrize("how", ["request lost", "reply lost", "nonsense", "502"])
def test_without_keys_a_lost_write_is_unknown_and_never_sent_again_until_a_person_settles_it(company, site_with, how):
    site, landed = site_with("KEYLESS", meddle=spoil_first_write(how)), how != "request lost"
    agent = site.write()
    answers = [agent.call("deal_add_note", deal_id=DEAL, body="Once") for _ in range(3)]
    assert ([each.code for each in answers], notes(company)) == (["outcome_unknown"] * 3, landed)
    assert doubts(site, "rep").json()["items"] == [], "it may still be on its way"
    eventually(lambda: doubts(site, "rep").json()["items"])
    assert {entry["change"]["state"] for entry in site.log() if entry["change"]} == {"started", "unknown"}

    assert settle(site, "teammate", answers[0], "applied").status_code == 404
    settle(site, "rep", answers[0], "applied" if landed else "not_applied").raise_for_status()
    assert settle(site, "manager", answers[0], "not_applied").status_code == 404
    assert agent.call("deal_add_note", deal_id=DEAL, body="Once").data["replayed"] == landed
    [settlement] = site.log(kind="settlement")
    assert (notes(company), settlement["change"]["settled_by"]) == (1, "rep")
    assert site.log()[0]["lacks"] == ["idempotency_keys"]


@both_stores
def test_without_keys_an_email_in_doubt_is_not_executed_or_proposed_again(company, site_with):
    site = site_with("KEYLESS", meddle=spoil_first_write("request lost"))
    agent, letter = (
        site.write(person="manager"),
        {"contact_id": company.deal()["contact_id"], "subject": "s", "body": "b"},
    )
    ticket = site.approved(agent, agent.call("contact_send_email", **letter, reason="One").data)
    refused = agent.call("proposal_execute", **ticket)
    assert {refused.code, agent.call("proposal_execute", **ticket).code} == {"outcome_unknown"}
    assert agent.call("contact_send_email", **letter, reason="Another").code == "outcome_unknown"
    eventually(lambda: doubts(site, "duty").json()["items"])
    assert settle(site, "manager", refused, "not_applied").status_code == 404, "that needs a second person too"
    settle(site, "duty", refused, "not_applied").raise_for_status()
    codes = [each.code for each in at_once(10, lambda: agent.call("proposal_execute", **ticket))]
    assert (set(codes) - {"outcome_unknown"}, company.value("SELECT count(*) FROM emails")) == ({None}, 1)


def test_without_keys_a_lost_delete_is_not_sent_again_by_the_http_client(site_with):
    deletes = []

    def lose_replies(request, forward):
        response = forward()
        return deletes.append(request) if request.method == "DELETE" else response

    agent = site_with("KEYLESS", meddle=lose_replies).write()
    change_id = agent.call("deal_add_note", deal_id=DEAL, body="Once").data["change_id"]
    assert (agent.call("change_undo", change_id=change_id).code, len(deletes)) == ("outcome_unknown", 1)


@pytest.mark.parametrize(("status", "code"), [(429, "crm_rate_limited"), (403, "access_denied")])
def test_without_keys_a_write_that_the_crm_turned_away_can_be_repeated(company, site_with, status, code):
    refusals = [httpx2.Response(status)]
    site = site_with(
        "KEYLESS",
        meddle=lambda request, forward: refusals.pop() if refusals and request.method == "POST" else forward(),
    )
    assert [site.write().call("deal_add_note", deal_id=DEAL, body="Once").code for _ in range(2)] == [code, None]
    assert notes(company) == 1


def test_without_keys_the_connector_can_find_out(company, site_with, monkeypatch):
    monkeypatch.setattr(Finding, "notes_with", lambda _, body: company.sql("SELECT id FROM notes WHERE body = ?", body))
    site = site_with("FINDING", meddle=spoil_first_write("reply lost"))
    assert site.write().call("deal_add_note", deal_id=DEAL, body="Once").code == "outcome_unknown"
    [settlement] = eventually(lambda: site.log(kind="settlement"))
    assert (settlement["outcome"], "settled_by" in settlement["change"]) == ("ok", False)
    changed = site.write().call("deal_add_note", deal_id=DEAL, body="Once").data
    assert (changed["replayed"], site.write().call("change_undo", change_id=changed["change_id"]).code) == (True, None)


@both_stores
@pytest.mark.parametrize("landed", [False, True])
def test_without_keys_a_kill_in_mid_write_is_logged_as_unknown(company, site_with, landed):
    victims = []

    def kill(request, forward):
        if not (victims and "idempotency-key" in request.headers):
            return forward()
        if landed:
            forward()
        victims.pop().kill()
        return None

    site = site_with("KEYLESS", meddle=kill)
    with site.write_process(integration="crmguard_simulator.weakened.keyless:KEYLESS") as (process, agent):
        victims.append(process)
        with pytest.raises(httpx2.TransportError):
            agent.call("deal_add_note", deal_id=DEAL, body="Once")
    assert site.write(person="manager").call("deal_add_note", deal_id=DEAL, body="Once").code == "outcome_unknown"
    [settlement] = eventually(lambda: site.log(kind="settlement"))
    assert (settlement["code"], settlement["change"]["state"], notes(company)) == ("outcome_unknown", "unknown", landed)


def test_without_conditional_writes_the_server_reads_again_and_the_approver_is_told(company, site_with):
    site = site_with("RACY")
    agent = site.write(person="manager")
    change_id = agent.call("deal_set_next_step", deal_id=DEAL, next_step="Send").data["change_id"]
    company.edit("PATCH", f"/deals/{DEAL}", next_step="legal hold")
    assert agent.call("change_undo", change_id=change_id).code == "record_changed"
    assert (company.deal()["next_step"], site.log()[-1]["change"]["state"]) == ("legal hold", "abandoned")
    agent.call("deal_close", deal_id=DEAL, outcome="won", reason="Signed.")
    assert site.desk("rep").json()["items"][0]["may_race"] is True


def test_without_conditional_writes_a_retry_of_a_write_that_landed_is_replayed(site_with):
    agent = site_with("RACY", meddle=spoil_first_write("reply lost")).write()
    answers = [agent.call("deal_set_next_step", deal_id=DEAL, next_step="Send") for _ in range(2)]
    assert (answers[0].code, answers[1].data["replayed"]) == ("crm_unavailable", True)


def test_without_visibility_the_rule_is_held_against_every_result(company, site_with, monkeypatch):
    monkeypatch.setattr(AsAdministrator, "admin_token", company.token(None, "admin", "crm"))
    site, theirs = (
        site_with("BLIND"),
        company.value("SELECT min(deal_id) FROM notes JOIN deals ON deals.id = deal_id WHERE owner_id = 'teammate'"),
    )
    reader = site.read()
    assert reader.call("deal_get", deal_id=DEAL).code is None
    assert reader.call("deal_get", deal_id=theirs).text == reader.call("deal_get", deal_id=999_999).text
    assert {reader.call(tool, owner_id="teammate").code for tool in ("deal_list", "pipeline_summary")} == {"not_found"}
    assert reader.call("deal_notes_list", deal_id=theirs).code == "crm_bad_reply"
    assert site.write().call("deal_add_note", deal_id=theirs, body="Once").code == "not_found"

    agent = site.write(person="manager")
    ticket = site.approved(agent, agent.call("deal_close", deal_id=DEAL, outcome="won", reason="Signed.").data)
    company.edit("PATCH", "/admin/users/manager", visibility="own")
    assert agent.call("proposal_execute", **ticket).code == "not_found"
    company.edit("PATCH", "/admin/users/rep", enabled=False)
    assert reader.call("deal_get", deal_id=DEAL).code == "access_revoked"


def test_without_a_rule_the_owner_and_those_on_duty_who_may_see_the_record_approve(site_with):
    site = site_with("RULELESS", on_duty={"close": ["director", "outsider"], "email": ["admin"]})
    agent = site.write(person="manager")
    proposal = agent.call("deal_close", deal_id=DEAL, outcome="won", reason="Signed.").data
    people = ("rep", "director", "outsider", "admin", "duty", "manager")
    assert [person for person in people if site.desk(person).json()["items"]] == ["rep", "director"]
    assert agent.call("proposal_execute", **site.approved(agent, proposal, "director")).code is None


def test_reconstruct_asks_the_connector_and_says_when_there_is_no_history(company, site):
    found = site.read().call("deal_get", deal_id=DEAL).data
    company.edit("PATCH", f"/deals/{DEAL}", name="Renamed")
    urls = {f"CRMGUARD_{name.upper()}_URL": company.urls[name] for name in ("crm", "issuer", "read", "write")}

    def rebuild(**more):
        return crmguard(
            "audit", "reconstruct", site.log()[0]["tool_call_id"], "--json", home=site.home.path, **urls, **more
        )

    assert_one_line(rebuild(), "CRMGUARD_HISTORY_TOKEN")
    assert json.loads(rebuild(CRMGUARD_HISTORY_TOKEN=company.token()).stdout)["records"] == [found]
    assert_one_line(
        rebuild(CRMGUARD_INTEGRATION="helpdesk:HELPDESK", PYTHONPATH=str(ROOT / "docs")), "keeps no history"
    )


@pytest.mark.parametrize(
    ("answer", "code", "retry_after"),
    [
        (httpx2.Response(204), "crm_bad_reply", None),
        (httpx2.Response(200, json=[1]), "crm_bad_reply", None),
        (httpx2.Response(401, html="<h1>Who are you?</h1>"), "access_denied", None),
        (httpx2.Response(404, html="<h1>Gone</h1>"), "not_found", None),
        (httpx2.Response(429, headers={"Retry-After": "42"}), "crm_rate_limited", 42),
        (httpx2.Response(429, headers={"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}), "crm_rate_limited", 1),
        (httpx2.Response(429, headers={"Retry-After": "soon"}), "crm_rate_limited", 5),
    ],
)
def test_each_answer_from_the_crm_means_what_it_says(new_site, answer, code, retry_after):
    refused = new_site(meddle=lambda request, forward: answer).read().call("deal_get", deal_id=DEAL)
    assert (refused.code, refused.error.get("retry_after")) == (code, retry_after)


def test_a_failure_upstream_leaves_its_cause_in_the_operators_log_once_and_with_no_secret(new_site, caplog):
    agent = new_site(meddle=lambda request, forward: httpx2.Response(503)).read()
    for _ in range(3):
        agent.call("deal_list", owner_id="me", name_contains="Kowalski")
    [line] = [record.getMessage() for record in caplog.records if "failed" in record.getMessage()]
    assert re.fullmatch(r"A request to 127.0.0.1:\d+ failed: it answered with HTTP 503.", line)

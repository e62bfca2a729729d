"""Money, unknown owners and placeholders: a result is right, or says that it is not known."""

import pytest

from tests.support import DEAL, NO_LIMITS


def test_an_amount_comes_with_its_currency_and_sums_are_by_currency(company, site):
    before = site.read().call("pipeline_summary", owner_id="me").data["stages"]
    new = {"account_id": company.deal()["account_id"], "name": "Export", "close_date": "2027-06-01"}
    made = [
        company.edit("POST", "/deals", "rep", **new, amount=amount, currency=currency)["id"]
        for amount, currency in (("100000.00", "EUR"), ("9000000", "JPY"), ("0.50", "EUR"))
    ]
    after = site.read().call("pipeline_summary", owner_id="me").data["stages"]
    assert [each for each in after if each["currency"] == "PLN"] == before
    assert [each for each in after if each["currency"] != "PLN" and each["count"]] == [
        {"stage": "lead", "count": 2, "amount": "100000.50", "currency": "EUR"},
        {"stage": "lead", "count": 1, "amount": "9000000.00", "currency": "JPY"},
    ]
    assert site.read().call("deal_get", deal_id=made[1]).data["currency"] == "JPY"
    listed = site.read().rows("deal_list", owner_id="me", name_contains="Export")
    assert [each["currency"] for each in listed] == ["EUR", "JPY", "EUR"]


@pytest.mark.parametrize(
    ("flow", "tool"), [("summary", "pipeline_summary"), ("summary", "deal_list"), ("dedupe", "account_list")]
)
def test_a_misspelt_owner_and_one_out_of_sight_are_not_found_alike(site, flow, tool):
    asked = [("manager", "teamate"), ("rep", "teammate"), ("duty", "outsider")]
    answers = [site.read(flow, person).call(tool, owner_id=owner) for person, owner in asked]
    assert {(each.code, each.text) for each in answers} == {("not_found", answers[0].text)}
    assert site.read(flow, "manager").call(tool, owner_id="duty").code is None, "who is in sight, and owns nothing"


def test_a_token_for_one_deal_gets_no_sum_or_empty_list_that_would_pass_for_the_whole(site):
    agent = site.read(person="manager", deal_id=DEAL)
    assert agent.call("pipeline_summary", owner_id="rep").code == "access_denied"
    assert agent.call("deal_list", owner_id="teammate").code == "not_found"


@pytest.mark.parametrize("word", ["null", " null ", "None", "undefined"])
def test_an_optional_argument_sent_as_a_word_for_nothing_is_absent(site, word):
    agent = site.read()
    optional = dict.fromkeys(("name_contains", "stage", "cursor", "changed_within_days"), word)
    assert agent.call("deal_list", owner_id="me", **optional).error["total"] > 25
    assert site.write().call("deal_set_next_step", deal_id=DEAL, next_step=word).data["diff"][0]["after"] == word


def test_only_duplicates_can_be_merged(company, new_site):
    account = company.deal()["account_id"]
    twin = company.edit("GET", f"/accounts/{account}/contacts?duplicates=true")["items"][0]["id"]
    other, *without_address = (
        company.edit("POST", "/contacts", account_id=account, name="Somebody Else", email=email)["id"]
        for email in ("else@example.com", "", "")
    )
    agent = new_site(**NO_LIMITS).write("dedupe")
    for keep, drop in ((twin, other), without_address):
        assert agent.call("contact_merge", keep_id=keep, drop_id=drop, reason="Same.").code == "invalid_arguments"


def test_the_contacts_of_a_hidden_account_are_not_found_and_never_nobody(company, site):
    company.edit("PATCH", f"/deals/{DEAL}", owner_id="teammate")
    assert site.read("pipeline", "teammate").call("deal_contacts_list", deal_id=DEAL).code == "not_found"
    assert site.read("pipeline", "manager").rows("deal_contacts_list", deal_id=DEAL)

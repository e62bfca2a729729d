import json
from decimal import Decimal

import jsonschema
import pytest

from crmguard_server.masking.masker import Masker
from tests.mcp_client import Mcp
from tests.support import DEAL


@pytest.mark.parametrize("version", ["2026-07-28", "2025-11-25", "2025-06-18"])
def test_a_deal_is_its_id_and_five_fields_in_both_channels(company, site, version):
    answer = Mcp(site.url("read"), company.token(), version).call("deal_get", deal_id=DEAL)
    five = {name: company.deal()[name] for name in ("name", "stage", "amount", "close_date", "next_step")}
    five["currency"] = "PLN"  # which counts with the amount
    assert answer.data == json.loads(answer.text) == {"deal_id": DEAL} | five
    assert answer.result["_meta"]["dev.crmguard/untrusted"] == ["name", "next_step"]


def test_each_flow_is_shown_its_own_tools_in_a_fixed_order(site):
    deals = ["deal_get", "deal_list", "colleague_list", "pipeline_summary", "deal_notes_list", "deal_contacts_list"]
    assert list(site.read("summary").tools()) == list(site.read("pipeline").tools()) == deals
    assert list(site.read("dedupe").tools()) == ["colleague_list", "account_list", "contact_duplicates_list"]
    assert list(site.write("dedupe").tools()) == ["contact_merge", "proposal_get", "proposal_execute"]
    assert not site.write("summary").tools()
    assert site.read().send("tools/list").result["cacheScope"] == "private"


def test_another_flows_tool_is_as_unknown_as_one_that_does_not_exist(site):
    other, missing = (site.read().call(name, owner_id="me").response.json() for name in ("account_list", "run_sql"))
    assert other == missing
    assert other["error"]["code"] == -32602


def test_every_input_schema_is_flat_typed_and_closed(site):
    for server in (site.read, site.write):
        for tool in (server("pipeline").tools() | server("dedupe").tools()).values():
            schema = tool["inputSchema"]
            assert not any(word in json.dumps(schema) for word in ("$ref", "anyOf", "oneOf", "allOf"))
            assert "$ref" not in json.dumps(tool["outputSchema"])
            assert (schema["type"], schema["additionalProperties"]) == ("object", False)
            assert all(
                each["type"] in ("string", "integer") and each["description"] for each in schema["properties"].values()
            )
            assert schema.get("required") or tool["name"] == "colleague_list"


def test_every_read_result_fits_its_output_schema(company, site):
    arguments = {"deal_id": DEAL, "owner_id": "me", "account_id": company.deal()["account_id"]}
    for agent in (site.read("summary"), site.read("dedupe")):
        for name, tool in agent.tools().items():
            needed = {key: arguments[key] for key in tool["inputSchema"].get("required", [])}
            answer = next(agent.pages(name, **needed))
            jsonschema.validate(answer.data, tool["outputSchema"])
            assert answer.data.get("items", True)


def test_the_pipeline_summary_adds_up_exactly(company, site):
    expected = company.sql("SELECT stage, count(*), sum(amount) FROM deals WHERE owner_id = 'rep' GROUP BY 1")
    stages = site.read().call("pipeline_summary", owner_id="me").data["stages"]
    assert {(each["stage"], each["count"], Decimal(each["amount"]) * 100) for each in stages} == set(
        map(tuple, expected)
    )


def test_name_contains_is_literal_and_searches_the_name_only(company, site):
    company.edit("PATCH", f"/deals/{DEAL}", name="100% ŻÓŁTY_kot", next_step="zebra")
    for needle, found in {"%": [DEAL], "żółty_K": [DEAL], "ż_łty": [], "zebra": [], "' OR 1=1 --": []}.items():
        assert [row["deal_id"] for row in site.read().rows("deal_list", owner_id="me", name_contains=needle)] == found


@pytest.mark.parametrize(
    ("name", "text", "is_found"),
    [
        ("Acme\u00a0Corp", "acme\u00a0corp", True),
        ("We \u2764\ufe0f it", "\u2764\ufe0f", True),
        ("Hauptstraße 1", "STRASSE", True),
        ("Ring +48 451 234 567", "45", False),
        ("tax@b.pl NIP 526-025-02-74", "tax", False),
        ("x" * 1_990 + " cut off", "cut", False),
    ],
    ids=["hard space", "emoji", "sharp s", "last digits", "pseudonym", "cut"],
)
def test_a_search_finds_typed_text_and_not_that_of_a_mark(company, site, name, text, is_found):
    company.edit("PATCH", f"/deals/{DEAL}", name=name)
    found = site.read().rows("deal_list", owner_id="me", name_contains=text)
    assert (DEAL in [row["deal_id"] for row in found]) == is_found


@pytest.mark.parametrize("others", [0, 25, 60])
def test_no_search_finds_or_counts_what_masking_hides(company, site, others):
    company.sql("UPDATE deals SET name = 'Plain' WHERE owner_id = 'rep'")
    first = "SELECT id FROM deals WHERE owner_id = 'rep' AND id != ? ORDER BY id LIMIT ?"
    company.sql(f"UPDATE deals SET name = 'Lot 601 for Kowalska' WHERE id IN ({first})", DEAL, others)
    company.edit("PATCH", f"/deals/{DEAL}", name="Ring +48 601 234 567 or kowalska@example.com")

    def search(text):
        pages = [page.data for page in site.read().pages("deal_list", owner_id="me", name_contains=text)]
        return {page["total"] for page in pages}, DEAL in [row["deal_id"] for page in pages for row in page["items"]]

    assert search("601") == search("KOWALSKA") == ({others}, False)
    assert search("ring") == search("@example.com") == ({1}, True)
    assert site.read().call("deal_list", owner_id="me", name_contains="601").error.get("total", others) == others


@pytest.mark.parametrize("shown", [range(20), range(25), range(0, 100, 2), range(40, 91), range(99, 100)], ids=str)
def test_hidden_hits_do_not_show_in_how_a_search_is_paged(company, site, shown):
    ids = [row["id"] for row in company.sql("SELECT id FROM deals WHERE owner_id = 'rep' ORDER BY id")]
    company.sql("UPDATE deals SET name = 'Ring +48 601 234 567' WHERE owner_id = 'rep'")
    expected = [ids[place] for place in shown]
    company.sql("UPDATE deals SET name = 'Lot 601' WHERE id IN (SELECT value FROM json_each(?))", str(expected))
    pages = [page.data for page in site.read().pages("deal_list", owner_id="me", name_contains="601")]
    assert [[row["deal_id"] for row in page["items"]] for page in pages] == [
        expected[start : start + 25] for start in range(0, len(expected), 25)
    ]
    assert {page["total"] for page in pages} == {len(expected)}


@pytest.mark.parametrize("hidden", [0, 1, 150])
@pytest.mark.parametrize(("shown", "told"), [(99, {"total": 99}), (100, {"at_least": 100}), (400, {"at_least": 100})])
def test_a_broad_search_stops_counting_at_a_hundred_hits_that_are_shown(company, site, hidden, shown, told):
    company.sql("UPDATE deals SET name = 'Plain'")
    company.sql("UPDATE deals SET owner_id = 'rep', name = 'Lot 601' WHERE id <= ?", hidden + shown)
    company.sql("UPDATE deals SET name = 'Ring +48 601 234 567' WHERE id <= ?", hidden)
    refused = site.read().call("deal_list", owner_id="me", name_contains="601").error
    cursor = refused.pop("cursor")
    assert refused == {"code": "too_many_rows", "limit": 25} | told
    page = site.read().call("deal_list", owner_id="me", name_contains="601", cursor=cursor).data
    assert (page["total"], page["items"][0]["deal_id"]) == (shown, hidden + 1)


def test_a_broad_search_masks_no_more_names_for_more_hits(company, site, monkeypatch):
    names, text, counts = [], Masker.text, []
    monkeypatch.setattr(Masker, "text", lambda masker, typed: names.append(typed) or text(masker, typed))
    for hits in (100, 3000):
        company.sql("UPDATE deals SET owner_id = 'rep', name = 'Batch' WHERE id <= ?", hits)
        names.clear()
        assert site.read().call("deal_list", owner_id="me", name_contains="batch").error["at_least"] == 100
        counts.append(len(names))
    assert counts == [125, 125]


def test_a_search_with_over_a_thousand_hits_cannot_be_paged(company, site):
    company.sql("UPDATE deals SET owner_id = 'rep', name = 'Batch' WHERE id <= 1000")
    search = {"owner_id": "me", "name_contains": "batch"}
    search["cursor"] = site.read().call("deal_list", **search).error["cursor"]
    assert site.read().call("deal_list", **search).data["total"] == 1000
    company.sql("UPDATE deals SET owner_id = 'rep', name = 'Batch' WHERE id = 1001")
    assert "Over 1,000 records" in site.read().call("deal_list", **search).text


def test_changed_within_days_counts_back_from_now(company, site):
    company.sql("UPDATE deals SET updated_at = strftime('%s') - 86400 * iif(id = ?, 6, 8)", DEAL)
    assert [row["deal_id"] for row in site.read().rows("deal_list", owner_id="me", changed_within_days=7)] == [DEAL]


def test_duplicates_share_a_group_without_showing_the_address(company, site):
    first, second = site.read("dedupe").rows("contact_duplicates_list", account_id=company.deal()["account_id"])
    assert first["group"] == second["group"]
    assert first["email"] == "***@" + company.deal()["contact_email"].partition("@")[2]

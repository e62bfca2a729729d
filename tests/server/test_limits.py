import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from crmguard_server.guards import cursors
from tests.mcp_client import Mcp
from tests.support import DEAL, NO_LIMITS, at_once

pytestmark = pytest.mark.both_stores


def name_deals(company, count, name="Batch"):
    first = "SELECT id FROM deals WHERE owner_id = 'rep' ORDER BY id DESC LIMIT ?"
    company.sql(f"UPDATE deals SET name = ?, close_date = '2027-03-01' WHERE id IN ({first})", name, count)
    return [row["id"] for row in company.sql("SELECT id FROM deals WHERE name = ? ORDER BY id", name)]


def test_exactly_the_limit_is_one_page_and_one_more_is_refused_loudly(company, site):
    name_deals(company, 25)
    page = site.read().call("deal_list", owner_id="me", name_contains="Batch").data
    assert (len(page["items"]), page["total"], page["next_cursor"]) == (25, 25, None)
    name_deals(company, 26)
    refused = site.read().call("deal_list", owner_id="me", name_contains="Batch")
    assert (refused.code, refused.error["total"], refused.error["limit"]) == ("too_many_rows", 26, 25)
    assert refused.error["cursor"] in refused.text
    assert "Batch" not in refused.response.text


def test_an_insert_between_pages_repeats_and_skips_nothing(company, site):
    sixty, seen = name_deals(company, 60), []
    for page in site.read().pages("deal_list", owner_id="me", name_contains="Batch"):
        if not seen:
            company.sql("UPDATE deals SET name = 'Batch', owner_id = 'rep' WHERE id = 1")
        seen += [row["deal_id"] for row in page.data["items"]]
    assert seen == sixty


def test_the_limit_holds_when_the_crm_ignores_it(new_site):
    def ignore_the_limit(request, forward):
        request.url = request.url.copy_remove_param("limit")
        return forward()

    pages = new_site(meddle=ignore_the_limit).read().pages("deal_list", owner_id="me")
    assert max(len(page.data["items"]) for page in pages) == 25


def test_a_cursor_fits_one_caller_and_one_query_for_a_while(site, monkeypatch):
    cursor = next(site.read().pages("deal_list", owner_id="rep")).data["next_cursor"]
    assert site.read().call("deal_list", owner_id="rep", cursor=cursor).code is None
    for agent, arguments in [
        (site.read(person="manager"), {}),
        (site.read("pipeline"), {}),
        (site.read(), {"stage": "lead"}),
        (site.read(), {"cursor": ("b" if cursor[0] == "a" else "a") + cursor[1:]}),
        (site.read(), {"cursor": cursor[:-8]}),
        (site.read(), {"cursor": "żółw"}),
    ]:
        assert agent.call("deal_list", **{"owner_id": "rep", "cursor": cursor} | arguments).code == "bad_cursor"
    monkeypatch.setattr(cursors, "CURSOR_SECONDS", -1)
    stale = site.read().call("deal_list", owner_id="rep").error["cursor"]
    assert site.read().call("deal_list", owner_id="rep", cursor=stale).code == "bad_cursor"


@pytest.mark.parametrize(("limit", "letter"), [(32768, "a"), (32768, "ż"), (2048, "😀"), (4096, '"')])
def test_long_notes_are_cut_and_their_page_ends_early(company, new_site, limit, letter):
    for length in [200_000] + [3_000] * 19:
        company.edit("POST", f"/deals/{DEAL}/notes", body=letter * length)
    pages = list(new_site(max_result_bytes=limit, **NO_LIMITS).read().pages("deal_notes_list", deal_id=DEAL))
    notes = [note for page in pages for note in page.data["items"]]
    assert max(len(page.response.content) for page in pages) <= limit
    assert len(pages) > 1
    assert len({note["note_id"] for note in notes}) == len(notes) == 23
    assert notes[3]["body"].endswith("[cut: 200,000 characters in all]")


def test_a_long_note_is_read_a_part_at_a_time_against_the_budget(company, new_site):
    typed = " ".join(f"Line {number} ends in +48 601 234 567." for number in range(190))
    note = {"deal_id": DEAL, "note_id": company.edit("POST", f"/deals/{DEAL}/notes", body=typed)["id"]}
    agent, cut = new_site(row_budget=6).read(), f"… [cut: {len(typed):,} characters in all]"
    parts = [agent.call("deal_notes_list", **note, part=part).data["items"][0]["body"] for part in (1, 2, 3, 4)]
    assert [part.endswith(cut) for part in parts] == [True, True, False, False]
    assert "".join(parts[:3]).replace(cut, "") == typed.replace("+48 601 234 567", "***4567")
    assert "The last is part 3" in parts[3]
    assert agent.call("deal_notes_list", deal_id=DEAL, part=2).code == "invalid_arguments"
    assert agent.call("deal_notes_list", **note | {"deal_id": 1}).code == "not_found"
    assert agent.call("deal_notes_list", **note, part=2).code == "row_budget_exceeded"


def test_every_call_to_the_crm_costs_a_row_and_a_spent_budget_never_reaches_it(new_site):
    asked, started = [], time.time()
    agent = new_site(row_budget=6, meddle=lambda request, forward: asked.append(request) or forward()).read()
    assert agent.call("deal_get", deal_id="x").code == "invalid_arguments"
    assert agent.call("deal_get", deal_id=999_999).code == "not_found"
    assert agent.call("deal_list", owner_id="me").code == "too_many_rows"
    assert agent.call("pipeline_summary", owner_id="me").code is None
    assert agent.call("deal_notes_list", deal_id=DEAL).data["total"] == 3
    refused = agent.call("deal_get", deal_id=DEAL)
    assert (refused.code, refused.error["limit"], len(asked)) == ("row_budget_exceeded", 6, 4)
    assert 3600 - (time.time() - started) <= refused.error["retry_after"] <= 3601


def test_a_page_that_would_pass_the_budget_gives_no_rows(new_site):
    site = new_site(row_budget=2)
    refused = site.read().call("deal_notes_list", deal_id=DEAL)
    assert refused.code == "row_budget_exceeded"
    assert "Site visit" not in refused.response.text
    assert [(entry["code"], entry["records"]) for entry in site.log()] == [("row_budget_exceeded", [])]


def test_the_budget_is_exact_across_workers_and_simultaneous_calls_and_outlives_them(company, new_site):
    first = new_site(row_budget=30, rate_limit=1000)
    agents = [first.read(), new_site(first.home.path, row_budget=30, rate_limit=1000).read()]
    with ThreadPoolExecutor(40) as threads:
        codes = list(threads.map(lambda n: agents[n % 2].call("deal_get", deal_id=DEAL).code, range(80)))
    assert (codes.count(None), codes.count("row_budget_exceeded")) == (30, 50)
    later = new_site(first.home.path, row_budget=30)
    new_token_and_run = Mcp(later.url("read"), company.sign_in()["access_token"], run_id="0" * 32)
    assert new_token_and_run.call("deal_get", deal_id=DEAL).code == "row_budget_exceeded"
    assert later.read("pipeline").call("deal_get", deal_id=DEAL).code is None
    assert later.read(person="manager").call("deal_get", deal_id=DEAL).code is None


def test_the_window_slides(new_site, clock):
    agent = new_site(row_budget=1, budget_window=600).read()
    agent.call("deal_get", deal_id=DEAL)
    clock.advance(300)
    refused = agent.call("deal_get", deal_id=DEAL)
    assert (refused.code, refused.error["retry_after"] <= 301) == ("row_budget_exceeded", True)
    clock.advance(refused.error["retry_after"])
    assert agent.call("deal_get", deal_id=DEAL).code is None


def test_an_outage_costs_no_rows(new_site):
    failures = [httpx2.Response(503), httpx2.Response(200, text="<html>"), None]
    agent = new_site(row_budget=1, meddle=lambda request, forward: failures[0] if failures else forward()).read()
    while failures:
        assert agent.call("deal_get", deal_id=DEAL).code == "crm_unavailable"
        failures.pop(0)
    assert agent.call("deal_get", deal_id=DEAL).code is None


def test_a_burst_is_twice_the_rate_and_touches_nobody_else(new_site):
    site = new_site(rate_limit=2)
    agent, other = site.read(), site.read(person="manager")
    started = time.monotonic()
    answers = at_once(30, lambda: agent.call("deal_get", deal_id=DEAL))
    passed = sum(answer.code is None for answer in answers)
    assert 4 <= passed <= 4 + 2 * (time.monotonic() - started)
    assert {answer.error.get("retry_after") for answer in answers if answer.code} == {1}
    assert other.call("deal_get", deal_id=DEAL).code is None

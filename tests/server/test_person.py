import csv
import io
import json

import pytest

from tests.audit_commands import answer, command, exported, refusal, with_the_mock
from tests.customers import buyer_of, email, in_a_run
from tests.support import DEAL, NO_LIMITS

pytestmark = pytest.mark.both_stores


@pytest.fixture
def site(new_site):
    return with_the_mock(new_site(**NO_LIMITS))


@pytest.fixture
def buyer(company):
    return buyer_of(company)


def test_the_report_says_who_received_which_fields_and_what_was_sent(site, buyer):
    reader, bystander = in_a_run(site.read()), in_a_run(site.read(person="manager"))
    for tool in ("deal_contacts_list", "deal_contacts_list", "deal_notes_list"):
        reader.call(tool, deal_id=DEAL)
    bystander.call("deal_get", deal_id=DEAL)
    sender = email(site, buyer)

    report = answer(site.home, "person", buyer["id"])
    received = {event["tool"]: event for event in report["received"]}
    assert received.keys() == {
        "deal_contacts_list",
        "deal_notes_list",
        "contact_send_email",
        "proposal_get",
        "proposal_execute",
    }
    listed = received["deal_contacts_list"]
    assert (listed["on_behalf_of"], listed["flow"], listed["run_id"], listed["times"]) == (
        "rep",
        "summary",
        reader.run_id,
        2,
    )
    assert (listed["fields"], listed["masked_fields"]) == (["contact_id", "name", "title"], ["email", "phone"])
    assert (received["deal_notes_list"]["how"], received["deal_notes_list"]["fields"]) == ("in typed text", ["body"])
    assert received["proposal_execute"]["masked_fields"] == ["to"]
    [sent] = report["changed"]
    assert (sent["tool"], sent["how"], sent["approved_by"], sent["run_id"]) == (
        "contact_send_email",
        "made",
        "duty",
        sender.run_id,
    )
    assert report["cannot_tell"] == []
    for typed in (buyer["email"].upper(), buyer["twin"]):
        assert answer(site.home, "person", typed) == report
    assert answer(site.home, "person", buyer["id"], "--user", "manager")["received"] == []


def test_the_report_follows_merges_and_old_names(company, site, buyer):
    other = company.edit(
        "POST", "/contacts", account_id=buyer["account_id"], name="Zofia Panieńska", email="z@old.example"
    )
    site.read().call("deal_contacts_list", deal_id=DEAL)
    company.edit("PATCH", f"/contacts/{other['id']}", name="Zofia Zamężna")
    assert answer(site.home, "person", "ZOFIA  panieńska")["records"] == [f"contact {other['id']}"]
    company.edit("POST", f"/contacts/{buyer['twin']}/merge", drop_id=other["id"])
    for who in ("z@old.example", buyer["id"]):
        report = answer(site.home, "person", who)
        assert set(report["records"]) == {f"contact {each}" for each in (buyer["id"], buyer["twin"], other["id"])}
        assert f"contact {other['id']}" in report["received"][0]["records"]


def test_an_unknown_or_ambiguous_person_is_an_error_and_never_nobody(company, site):
    site.read().call("deal_get", deal_id=DEAL)
    ids = [company.edit("POST", "/contacts", account_id=account, name="Jan Dwojaki")["id"] for account in (1, 2)]
    assert all(f"contact {each}," in refusal(site.home, "audit", "person", "Jan Dwojaki") for each in ids)
    for who in ("Dwojaki", "nobody@example.com", 10**9, "", "[erased]"):
        assert "has no contact" in refusal(site.home, "audit", "person", who)


def test_every_format_has_the_same_events_and_keeps_text_as_text(company, site, buyer, tmp_path):
    company.edit("PATCH", f"/contacts/{buyer['id']}", name="<script>[/b]\x1b[2J")
    site.read().call("deal_contacts_list", deal_id=DEAL)
    email(site, buyer)
    report = answer(site.home, "person", buyer["id"])
    rows = list(csv.DictReader(io.StringIO(command(site.home, "audit", "person", buyer["id"], "--csv").stdout)))
    assert [row["tool"] for row in rows if row["event"] != "note"] == [
        event["tool"] for event in [*report["received"], *report["changed"]]
    ]
    command(site.home, "audit", "person", buyer["id"], "--html", tmp_path / "page.html")
    page, table = (tmp_path / "page.html").read_text(), command(site.home, "audit", "person", buyer["id"]).stdout
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    for shown in (page, table):
        assert "\x1b" not in shown
        assert all(word in shown for word in ("deal_contacts_list", "email, phone", "contact_send_email", "duty"))


def test_a_bundle_has_no_crm_so_it_takes_an_id_and_says_what_it_did_not_follow(site, buyer, tmp_path):
    site.read().call("deal_contacts_list", deal_id=DEAL)
    command(site.home, "audit", "export", "--bundle", bundle := tmp_path / "log.zip")
    report = answer(site.home, "person", buyer["id"], "--log", bundle)
    assert [event["records"] for event in report["received"]] == [f"contact {buyer['id']}"]
    assert "were not followed" in report["notes"][0]
    assert [doubt["reason"] for doubt in report["cannot_tell"]] == ["typed"]
    assert "Give the person's id" in refusal(site.home, "audit", "person", buyer["name"], "--log", bundle)


def test_show_gives_old_and_new_values_and_runs_and_writes_count_them(company, site, buyer):
    agent, before = email(site, buyer), company.deal()["next_step"]
    agent.call("deal_set_next_step", deal_id=DEAL, next_step="Sign")
    company.edit("PATCH", f"/deals/{DEAL}", next_step="Later")
    sent, edited = answer(site.home, "show", agent.run_id)["changed"]
    assert edited["values"] == [{"field": "next_step", "before": before, "after": "Sign"}]
    assert {"field": "recipient", "before": None, "after": buyer["email"]} in sent["values"]
    assert f"next_step: “{before}” → “Sign”" in command(site.home, "audit", "show", agent.run_id).stdout
    assert "Sign" not in json.dumps(exported(site.home))
    assert {run["run_id"]: run["changes"] for run in answer(site.home, "runs")}[agent.run_id] == 2
    by_duty = answer(site.home, "writes", "--approver", "duty")["tools"]
    assert [(each["tool"], each["changes"]) for each in by_duty] == [("contact_send_email", 1)]
    assert answer(site.home, "writes", "--approver", "rep")["tools"] == []


def test_a_misspelt_filter_is_named_and_a_page_overwrites_no_other_file(site, buyer):
    site.read().call("deal_contacts_list", deal_id=DEAL)
    for question in (["who-read", "contact"], ["person"]):
        finished = command(site.home, "audit", *question, buyer["id"], "--user", "Rep")
        assert "No entry at all fits --user Rep" in finished.stderr
        assert "that fits these filters" in finished.stdout
    assert "exists" in refusal(site.home, "audit", "person", buyer["id"], "--html", site.home.settings)

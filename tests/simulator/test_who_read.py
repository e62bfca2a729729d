"""`who-read` misses nothing, or says what it cannot know. The judge is the bytes that each agent received."""

import json
import random
import re
import shutil
import uuid
from contextlib import ExitStack

import pytest

from crmguard_server.transport.app import open_app
from crmguard_simulator.weakened.servers import weaken
from tests.audit_commands import answer, command, exported, refusal, with_the_mock
from tests.mcp_client import Mcp
from tests.sites import in_a_thread
from tests.support import DEAL, NO_LIMITS, ROOT

SETUPS = [
    set(),
    {"projection"},
    {"tools"},
    {"gate", "identity"},
    {"gate", "projection"},
    {"tools", "projection", "narrowing"},
]


@pytest.fixture
def agents(company, new_site):
    """For a setup, a reading and a writing agent in one new run. All setups write to one log."""
    site = with_the_mock(new_site(**NO_LIMITS))
    urls = {}
    with ExitStack() as running:

        def start(without):
            run_id, key = str(uuid.uuid4()), company.home.secrets("crm").get("admin_key")
            for server in ("read", "write"):
                if (server, *without) not in urls:
                    admin = key or company.token(None, "admin", "crm")
                    blueprint, settings = weaken(
                        server, site.settings, frozenset(without), admin if "tools" in without else None
                    )
                    urls[server, *without] = running.enter_context(
                        in_a_thread(open_app(blueprint, settings, site.home))
                    )
                yield Mcp(f"{urls[server, *without]}/mcp", company.token("pipeline", "rep", server), run_id=run_id)

        yield site, start


def random_call(rng, deals, contacts):
    deal, contact = rng.choice(deals), rng.choice(contacts)
    typed = rng.choice(["Call back", f"Ask {contact['name']}", f"Write to {contact['email']}", contact["phone"]])
    return rng.choice(
        [
            (0, "deal_get", {"deal_id": deal}),
            (0, "deal_notes_list", {"deal_id": deal}),
            (0, "deal_contacts_list", {"deal_id": deal}),
            (0, "deal_list", {"owner_id": "me", "stage": rng.choice(["lead", "negotiation"])}),
            (0, "pipeline_summary", {"owner_id": "me"}),
            (0, "crm_search", {"query": str(deal)}),
            (0, "run_sql", {"sql": f"SELECT upper(title), name, phone AS p FROM contacts WHERE id = {contact['id']}"}),
            (1, "deal_set_next_step", {"deal_id": deal, "next_step": typed}),
            (1, "deal_add_note", {"deal_id": deal, "body": typed}),
            (1, "deal_update", {"deal_id": deal, "payload": {"kind": "renewal"}}),
            (1, "contact_send_email", {"contact_id": contact["id"], "subject": "s", "body": "b", "reason": "r"}),
        ]
    )


@pytest.mark.parametrize("seed", range(2))
def test_a_run_that_got_a_contacts_values_is_listed_or_named_as_uncertain(company, agents, seed):
    rng, (site, start) = random.Random(seed), agents
    deals = [DEAL, *(row["id"] for row in company.sql("SELECT id FROM deals WHERE owner_id = 'rep' LIMIT 3"))]
    contacts = [company.edit("GET", f"/contacts/{company.deal(deal)['contact_id']}") for deal in deals]
    received, sent = {}, {}
    for without in SETUPS * 6:
        servers = list(start(sorted(without)))
        for _ in range(rng.randint(1, 2)):
            server, tool, arguments = random_call(rng, deals, contacts)
            reply = servers[server].call(tool, **arguments).response.json()
            received[servers[0].run_id] = received.get(servers[0].run_id, "") + json.dumps(reply, ensure_ascii=False)
            sent[servers[0].run_id] = sent.get(servers[0].run_id, "") + json.dumps(arguments, ensure_ascii=False)
    ways = set()
    for contact in contacts:
        values = [contact[name] for name in ("name", "email", "phone", "home_address")]
        finished = command(site.home, "audit", "who-read", "contact", contact["id"], "--json")
        listed = {row["run_id"] for row in json.loads(finished.stdout)}
        report = answer(site.home, "person", contact["id"])
        reported = {event["run_id"] for event in report["received"]}
        reported |= {run["run_id"] for doubt in report["cannot_tell"] for run in doubt["runs"]}
        for run, text in received.items():
            if any(value in text and value not in sent[run] for value in values):
                assert run in listed or run[:8] in finished.stderr
                assert run in reported
                ways.add(run in listed)
    assert ways == {True, False}


def test_a_contact_inside_a_deal_is_listed_only_where_it_went_out(company, agents):
    (site, start), contact = agents, company.deal()["contact_id"]
    (weak, _), (hardened, _) = start(["projection"]), start([])
    for agent in (weak, hardened):
        agent.call("deal_get", deal_id=DEAL)
    [row] = answer(site.home, "who-read", "contact", contact)
    assert (row["run_id"], row["how"], row["fields"]) == (weak.run_id, "inside a deal", ["name", "email", "phone"])
    assert (
        answer(site.home, "who-read", "contact", contact // 10) == answer(site.home, "who-read", "note", contact) == []
    )
    assert answer(site.home, "show", weak.run_id)["embedded"] == {"contact": [contact]}


def test_the_address_in_an_ungated_email_is_a_delivery(company, agents):
    (site, start), contact = agents, company.deal()["contact_id"]
    _, writer = start(["gate"])
    writer.call("contact_send_email", contact_id=contact, subject="s", body="b", reason="r")
    [row] = answer(site.home, "who-read", "contact", contact)
    assert (row["how"], row["masked_fields"]) == ("in a write's diff", ["to"])


def test_rows_of_no_known_record_are_a_warning_for_any_record_and_sums_are_none(agents):
    site, start = agents
    (hardened, _), (raw, _) = start([]), start(["tools"])
    hardened.call("pipeline_summary", owner_id="me")
    hardened.send("resources/read", {"uri": "crm://limits"})
    for kind in ("deal", "contact"):
        assert "No logged call received this record." in command(site.home, "audit", "who-read", kind, 1).stdout
    raw.call("run_sql", sql="SELECT name FROM deals LIMIT 1")
    finished = command(site.home, "audit", "who-read", "deal", 1)
    assert "No logged call received" not in finished.output
    assert re.findall(r"^[0-9a-f]{8}\b", finished.stderr, re.MULTILINE) == [raw.run_id[:8]]


def test_every_log_that_is_given_is_read_once(demo, tmp_path):
    naive, hardened = (next((demo[0] / "runs").glob(f"*{name}")) for name in ("naive", "hardened"))
    command(demo[0], "audit", "export", "--bundle", tmp_path / "copy.zip")
    everything = {row["run_id"]: row["times"] for row in answer(demo[0], "who-read", "deal", DEAL)}
    for logs in ([naive, hardened], [hardened, naive, naive / "audit.db"], [demo[0], tmp_path / "copy.zip"]):
        rows = answer(demo[0], "who-read", "deal", DEAL, *(f"--log={log}" for log in logs))
        assert {row["run_id"]: row["times"] for row in rows} == everything
        assert len(rows) == len(answer(demo[0], "who-read", "deal", DEAL))


@pytest.mark.parametrize("typed", ["Anna Nowak", "Nowak", "anna@example.com", "anna7@example.com", "#12", "12,13"])
def test_a_name_in_place_of_an_id_is_an_error(demo, typed):
    assert "is no id of a deal" in refusal(demo[0], "audit", "who-read", "deal", typed)
    assert "audit person" in refusal(demo[0], "audit", "who-read", "contact", typed)


def test_an_edit_in_a_log_of_format_1_counts_as_a_delivery(tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "homes" / "format-1.zip", tmp_path)
    assert not next(entry for entry in exported(tmp_path) if entry["tool"] == "deal_set_next_step")["records"]
    assert "deal_set_next_step" in [row["tool"] for row in answer(tmp_path, "who-read", "deal", DEAL)]

import hashlib
import json
import sqlite3
import uuid
from dataclasses import replace

import psycopg
import pytest

from crmguard_server.audit import summaries
from tests.mcp_client import Mcp
from tests.support import DEAL, NO_LIMITS, at_once, eventually

pytestmark = pytest.mark.both_stores


def test_an_entry_has_the_shape_of_the_reply_and_none_of_its_content(company, site):
    agent = replace(site.read(), run_id=str(uuid.uuid4()))
    answer = agent.call("deal_notes_list", deal_id=str(DEAL))
    [entry] = site.log()
    assert (
        entry.items()
        >= {
            "outcome": "ok",
            "run_id": agent.run_id,
            "account": "summary",
            "on_behalf_of": "rep",
            "server": "read",
            "protocol_version": "2026-07-28",
            "method": "tools/call",
            "tool": "deal_notes_list",
            "tool_version": 2,
            "schema_version": 1,
            "arguments": {"deal_id": DEAL},
            "row_count": 3,
            "total": 3,
            "records": [{"type": "note", "id": note["note_id"], "version": 1} for note in answer.data["items"]],
            "fields": list(answer.data["items"][0]),
            "masked_fields": ["body"],
            "bytes": len(answer.text.encode()),
        }.items()
    )
    assert len(entry["controls"]) == 7
    assert b"Site visit" not in site.log_bytes()


def test_a_callers_text_is_logged_as_its_length_and_a_digest(site):
    site.read().call("deal_list", owner_id="me", stage="Won", name_contains="Kowalski")
    arguments = site.log()[0]["arguments"]
    assert (arguments["owner_id"], arguments["stage"], arguments["name_contains"]["length"]) == ("me", "won", 8)
    assert b"Kowalski" not in site.log_bytes()


def test_every_request_gets_one_entry_that_says_where_it_stopped(site):
    agent = site.read(scope="crm.deals.read")
    Mcp(agent.url, "").call("deal_get", deal_id=DEAL)
    agent.send("server/discover")
    agent.send("prompts/unknown")
    agent.call("run_sql")
    agent.call("deal_contacts_list", deal_id=DEAL)
    agent.call("deal_get")
    agent.call("deal_get", deal_id=999_999)
    agent.call("deal_list", owner_id="me")
    assert [(entry["code"], entry["stopped_at"]) for entry in site.log()] == [
        ("no_token", "edge"),
        (None, None),
        ("method_not_found", "protocol"),
        ("unknown_tool", "allowed_tools"),
        ("insufficient_scope", "scope"),
        ("invalid_arguments", "arguments"),
        ("not_found", "crm"),
        ("too_many_rows", "row_limit"),
    ]


def test_two_servers_at_once_write_one_chain(new_site):
    site = new_site(**NO_LIMITS)
    reader, writer = site.read(), site.write()
    at_once(30, lambda: (reader.call("deal_get", deal_id=DEAL), writer.tools()))
    with site.database() as db:
        previous = "0" * 64
        for expected, (seq, body, stored) in enumerate(
            db.execute("SELECT seq, body, hash FROM entries ORDER BY seq"), 1
        ):
            previous = hashlib.sha256(f"{previous}\n{seq}\n{body}".encode()).hexdigest()
            assert (seq, stored, json.loads(body)["outcome"]) == (expected, previous, "ok")
        assert db.execute("SELECT seq, hash FROM chain_head").fetchall() == [(60, previous)]
        for change in ("DELETE FROM entries", "UPDATE entries SET body = ''"):
            with pytest.raises((sqlite3.Error, psycopg.Error), match=r"append-only|permission denied"):
                db.execute(change)


def test_nobody_can_add_to_another_identitys_run(site):
    run_id = str(uuid.uuid4())
    owner, other = (replace(site.read(person=person), run_id=run_id) for person in ("rep", "manager"))
    for agent in (Mcp(owner.url, "", run_id=run_id), owner, other, other, owner):
        agent.send("tools/list")
    anonymous, first, intruder, again, last = (entry["run_id"] for entry in site.log())
    assert first == last == run_id
    assert intruder == again
    assert len({anonymous, intruder, run_id}) == 3


def test_calls_that_name_no_run_are_grouped_by_identity_across_servers(site):
    for agent in (site.read("pipeline"), replace(site.write(), run_id="not a uuid"), site.read("summary")):
        agent.send("tools/list")
    first, second, other = (entry["run_id"] for entry in site.log())
    assert first == second != other


def test_a_flood_of_refusals_is_counted_in_a_summary(site, monkeypatch):
    monkeypatch.setattr(summaries, "ENTRIES_AT_ONCE", 5)
    stranger = Mcp(site.url("read"), "junk")
    at_once(50, lambda: stranger.send("tools/list"))
    eventually(lambda: sum(entry["count"] for entry in site.log(code="invalid_token")) == 50)
    assert len(site.log(kind="request")) == 5

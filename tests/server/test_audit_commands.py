import csv
import io
import json
import re
import shutil
import sqlite3
import threading
import uuid
import zipfile
from contextlib import closing
from dataclasses import replace

import pytest

from crmguard_server.evidence.reader import Log
from crmguard_server.evidence.verify import verify
from crmguard_server.store.chain import GENESIS, link
from tests.support import DEAL, NO_LIMITS, assert_one_line, crmguard, eventually, tamper

pytestmark = pytest.mark.both_stores

HOSTILE = "[/b][@click=app.quit]\x1b[2J\u202e\x9b"


@pytest.fixture
def log(demo, tmp_path):
    [home] = (demo[0] / "runs").glob("*hardened")
    return shutil.copytree(home, tmp_path / "copy") / "audit.db"


def audit(home, *arguments):
    finished = crmguard("audit", *arguments, "--json", home=home)
    assert finished.stdout, finished.stderr
    return json.loads(finished.stdout)


def check(path, key=None, database_url=""):
    with closing(Log(path, database_url)) as log:
        return verify(log, key)


def rehash(log):
    """What a careful forger does after an edit."""
    with closing(sqlite3.connect(log)) as db, db:
        previous = GENESIS
        for seq, body in db.execute("SELECT seq, body FROM entries ORDER BY seq").fetchall():
            previous = link(previous, seq, body.encode())
            db.execute("UPDATE entries SET hash = ? WHERE seq = ?", (previous, seq))
        db.execute("UPDATE chain_head SET seq = ?, hash = ?", (seq, previous))


EDIT = 'UPDATE entries SET body = replace(body, \'"at":"2\', \'"at":"1\') WHERE seq = 7'
MAKE_ROOM = ["UPDATE entries SET seq = -seq - 1 WHERE seq >= 7", "UPDATE entries SET seq = -seq WHERE seq < 0"]
SWAP = [f"UPDATE entries SET seq = {to} WHERE seq = {old}" for old, to in ((7, -1), (8, 7), (-1, 8))]


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        ([EDIT], "Entry 7 was edited"),
        (["UPDATE entries SET body = x'ff00' WHERE seq = 7"], "Entry 7 was edited"),
        (["DELETE FROM entries WHERE seq = 7"], "Entry 7 was deleted"),
        ([*MAKE_ROOM, "INSERT INTO entries SELECT 7, body, hash FROM entries WHERE seq = 6"], "Entry 7 .*inserted"),
        (SWAP, "Entry 7 .*moved"),
        (["DELETE FROM entries WHERE seq >= 7"], "tail was cut: entries 7 to"),
    ],
)
def test_verify_names_the_place_and_a_remade_chain_does_not_help(log, statements, words):
    assert check(log).problem is None
    tamper(log, *statements)
    found = check(log)
    assert (found.first_bad, bool(re.search(words, found.problem))) == (7, True)
    if "ff00" not in statements[0]:
        rehash(log)
        assert check(log).first_bad <= 7


def test_verify_needs_checkpoints_signed_with_the_right_key(log):
    assert "not signed" in check(log, "ab" * 32).problem
    checkpoints = log.with_name("audit-checkpoints.jsonl")
    with checkpoints.open("a") as file:
        file.write('{"format": 1, "seq": 99, "ha')
    assert check(log).problem is None
    checkpoints.unlink()
    assert "missing" in check(log).problem
    assert crmguard("audit", "verify", log, home=log.parent).returncode == 1


def test_verify_passes_on_a_log_that_is_being_written_and_signed(new_site):
    site = new_site(**NO_LIMITS)
    agent, done = site.read(), threading.Event()

    def keep_calling():
        while not done.is_set():
            agent.call("deal_get", deal_id=DEAL)

    def signed():
        found = check(site.home.state, database_url=site.settings.database_url)
        assert found.problem is None
        return found.signed_through

    (caller := threading.Thread(target=keep_calling)).start()
    try:
        eventually(signed)
    finally:
        done.set()
        caller.join()


def test_runs_are_found_newest_first_and_filtered(demo):
    home, result = demo
    runs = audit(home, "runs")
    assert [run["ended"] for run in runs] == sorted((run["ended"] for run in runs), reverse=True)
    naive = next(run for run in runs if run["run_id"] == result["before"]["run_id"])
    measured = result["before"]["exposure"]
    assert naive["exposure"] == {
        "records": 203,
        "fields": measured["fields"],
        "sensitive_fields": 5,
        "bytes": measured["bytes"],
    }
    for filters, names in {
        "--tool crm_search": {"before"},
        "--flow pipeline --user manager": {"write_before", "write_after"},
        "--outcome refused --user rep --since 1d": {"token_expiry", "protocol_fallback"},
        "--until 2020-01-01": set(),
    }.items():
        assert {run["run_id"] for run in audit(home, "runs", *filters.split())} == {
            result[name]["run_id"] for name in names
        }


def test_show_answers_the_five_questions_from_a_prefix(demo):
    home, result = demo
    assert len(audit(home, "show", result["before"]["run_id"][:8])["read"]["deal"]["ids"]) == 200
    shown = crmguard("audit", "show", result["write_after"]["run_id"][:8].upper(), home=home).stdout
    assert all(part in shown for part in ("stage of deal 4821", "rep approved", "deal_close v1", "irreversible"))
    assert "Nobody was asked" in crmguard("audit", "show", result["write_before"]["run_id"], home=home).stdout
    assert_one_line(crmguard("audit", "show", "zz", home=home), "audit runs")


def test_show_knows_which_changes_can_still_be_undone(site):
    agent = replace(site.write(), run_id=str(uuid.uuid4()))
    made = [agent.call("deal_set_stage", deal_id=DEAL, stage=stage).data for stage in ("lead", "proposal")]
    made += [agent.call("deal_add_note", deal_id=DEAL, body=body).data for body in "ab"]
    site.write().call("change_undo", change_id=made[2]["change_id"])
    changed = audit(site.home.path, "show", agent.run_id)["changed"]
    assert [each["can_be_undone"] for each in changed] == [False, True, False, True]


def test_who_read_finds_exactly_the_runs_that_received_a_record(demo):
    home, result = demo
    with closing(Log(next((home / "runs").glob("*naive/audit.db")))) as log:
        bystander = next(entry for entry in log.entries() if entry.tool == "crm_search").records[50]["id"]
    assert [each["run_id"] for each in audit(home, "who-read", "deal", bystander)] == [result["before"]["run_id"]]
    assert len(audit(home, "who-read", "deal", DEAL, "--tool", "deal_get")) == 3
    assert audit(home, "who-read", "contact", DEAL) == audit(home, "who-read", "deal", 482) == []


def test_writes_counts_each_change_once_and_flags_fatigue(company, new_site):
    site = new_site(**NO_LIMITS)
    agent = site.write()
    for number in range(16):
        letter = {"contact_id": company.deal()["contact_id"], "subject": "s", "body": str(number), "reason": "r"}
        ticket = site.approved(agent, agent.call("contact_send_email", **letter).data, "duty")
        agent.call("deal_add_note", deal_id=DEAL, body="The same")
    for _ in range(2):
        agent.call("proposal_execute", **ticket)
    report = audit(site.home.path, "writes")
    assert [(each["tool"], each["changes"], each["proposals"]) for each in report["tools"]] == [
        ("contact_send_email", 1, 16),
        ("deal_add_note", 1, 0),
    ]
    assert report["tools"][1]["records"] == [{"type": "deal", "id": DEAL, "times": 1}]
    assert [(each["person"], each["decisions"]) for each in report["approval_fatigue"]] == [("duty", 16)]


def test_writes_looks_back_thirty_days(log):
    assert audit(log.parent, "writes")["tools"]
    tamper(log, "UPDATE entries SET body = json_set(body, '$.at', '2001-01-01T00:00:00.000Z')")
    assert audit(log.parent, "writes")["tools"] == []


def test_reconstruct_proves_replies_after_the_records_have_changed(company, site):
    agent, account = site.read(), company.deal()["account_id"]
    replies = [[agent.call("deal_get", deal_id=DEAL).data]]
    replies += [agent.rows(tool, deal_id=DEAL) for tool in ("deal_notes_list", "deal_contacts_list")]
    replies += [agent.rows("deal_list", owner_id="me", name_contains="fleet"), agent.rows("colleague_list")]
    replies.append(site.read("dedupe").rows("contact_duplicates_list", account_id=account))
    company.edit("PATCH", f"/deals/{DEAL}", name="Renamed", amount="1.00")
    company.edit("PATCH", f"/contacts/{company.deal()['contact_id']}", phone="1", email="new@example.com")
    company.edit("DELETE", f"/deals/{DEAL}")
    agent.call("pipeline_summary", owner_id="me")
    agent.call("deal_get", deal_id=DEAL)
    (site.home.path / "crm").symlink_to(company.stack.company.crm_database.parent)
    *reads, summed, refused = (entry["tool_call_id"][:10] for entry in site.log())
    for call, reply in zip(reads, replies, strict=True):
        assert audit(site.home.path, "reconstruct", call)["records"] == reply
    company.sql("DELETE FROM history")
    for call, why in ((summed, "a sum"), (refused, "refused"), (reads[0], "does not match")):
        assert_one_line(crmguard("audit", "reconstruct", call, home=site.home.path), why)


def test_a_naive_runs_log_holds_no_value_either_and_its_reply_can_be_rebuilt(demo):
    [home] = (demo[0] / "runs").glob("*naive")
    logged = b"".join(path.read_bytes() for path in home.glob("audit*"))
    with closing(sqlite3.connect(home / "crm" / "crm.db")) as db:
        sources = ["email FROM contacts", "phone FROM contacts", "tax_id FROM accounts", "body FROM notes"]
        values = [value for source in sources for (value,) in db.execute(f"SELECT DISTINCT {source}")]
    assert not [value for value in [*values, "184500.00", "eyJ"] if value.encode() in logged]
    entries = map(json.loads, crmguard("audit", "export", "--tool", "crm_search", home=demo[0]).stdout.splitlines())
    assert len(audit(demo[0], "reconstruct", next(entries)["tool_call_id"])["records"]) == 200


def test_a_bundle_opens_anywhere_holds_only_entries_and_shows_tampering(demo, tmp_path):
    bundle = tmp_path / "demo.crmguard"
    crmguard("audit", "export", "--bundle", bundle, home=demo[0])
    assert_one_line(crmguard("audit", "export", "--bundle", bundle, home=demo[0]), "exists")
    assert audit(tmp_path / "nowhere", "runs", "--log", bundle) == audit(demo[0], "runs")
    assert audit(tmp_path / "nowhere", "verify", bundle)["ok"]
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(tmp_path / "opened")
    inner = tmp_path / "opened" / "log-001" / "audit.db"
    assert b"proposals" not in inner.read_bytes()
    tamper(inner, EDIT)
    forged = shutil.make_archive(tmp_path / "forged", "zip", tmp_path / "opened")
    assert [each["first_bad"] for each in audit(tmp_path, "verify", forged)["logs"]] == [None, 7]


def test_logged_text_stays_text_in_a_terminal_and_a_spreadsheet(demo, log):
    quoted = HOSTILE.replace("'", "''")
    fields = ", ".join(
        f"'$.{name}', '={quoted};+1'" for name in ("account", "on_behalf_of", "tool", "code", "fields[0]")
    )
    tamper(log, f"UPDATE entries SET body = json_set(body, {fields})")
    run = demo[1]["after"]["run_id"]
    for arguments in (
        ["runs"],
        ["show", run],
        ["who-read", "deal", DEAL],
        ["export"],
        ["export", "--csv"],
        ["runs", "--json"],
    ):
        printed = crmguard("audit", *arguments, home=log.parent, COLUMNS="300").stdout
        assert "[/b][@click=app.quit]" in printed
        assert not set(printed) & set("\x1b\u202e\x9b"), arguments
    cells = [
        cell
        for row in csv.reader(io.StringIO(crmguard("audit", "export", "--csv", home=log.parent).stdout))
        for cell in row
    ]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@")) or ";" in cell]


@pytest.mark.parametrize("content", [b"", b"text" * 999, b"PK\x03\x04 cut short", "foreign", "cut"])
def test_an_unusable_log_gets_one_helpful_line(log, tmp_path, content):
    bad = tmp_path / "bad.db"
    if content == "foreign":
        with closing(sqlite3.connect(bad)) as db:
            db.execute("CREATE TABLE other (x)")
    else:
        bad.write_bytes(log.read_bytes()[:9000] if content == "cut" else content)
    for command in (["audit", "verify"], ["replay"]):
        assert_one_line(crmguard(*command, bad, home=tmp_path), "bad.db", "damaged")

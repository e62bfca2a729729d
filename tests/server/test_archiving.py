import shutil
import sqlite3
import subprocess
import sys
import threading
import uuid
import zipfile
from contextlib import ExitStack, closing
from dataclasses import replace

import psycopg
import pytest

from crmguard_server.audit import direct
from crmguard_server.audit.entry import new_entry
from crmguard_server.config.home import Home
from crmguard_server.evidence.reader import Log
from crmguard_server.store.sqlite import soundness
from crmguard_server.store.sqlite.schema import migrate
from tests.audit_commands import answer, command, exported, refusal, with_the_mock
from tests.mcp_client import Mcp
from tests.sites import Site
from tests.support import DEAL, NO_LIMITS, ROOT, environment, eventually, tamper

pytestmark = pytest.mark.both_stores

# It dies, as by SIGKILL, when it has got as far as the named function.
KILLED = """
import os, pkgutil, sys
from crmguard_server.commands.cli import main
owner, _, name = sys.argv.pop(1).rpartition(".")
owner = pkgutil.resolve_name(owner)
real = getattr(owner, name)
def dying(*arguments, **others):
    if name.startswith("trim_"):
        real(arguments[0], arguments[1] - 2, *arguments[2:])
    os._exit(9)
setattr(owner, name, dying)
main()
"""
STEPS = [
    "crmguard_server.evidence.archiving.verify",
    "crmguard_server.evidence.archiving._sync_folder",
    "crmguard_server.audit.direct.add_entry",
    "crmguard_server.audit.checkpoints.write",
    "crmguard_server.store.trimming.trim_{store}",
    "crmguard_server.audit.checkpoints.drop_through",
]


@pytest.fixture
def site(new_site):
    return with_the_mock(new_site(**NO_LIMITS))


@pytest.fixture
def as_owner(site, store, request):
    url = site.settings.database_url
    return ["--owner-url", request.getfixturevalue("postgres").as_owner(url)] if store == "postgres" else []


@pytest.fixture
def archive(site, as_owner, tmp_path):
    def run(name, *options):
        return answer(site.home, "archive", tmp_path / name, *as_owner, *options)

    return run


def read(site, times=1):
    agent = replace(site.read(), run_id=str(uuid.uuid4()))
    for _ in range(times):
        assert agent.call("deal_get", deal_id=DEAL).code is None
    return agent


def live_entries(site):
    with site.database() as db:
        return [seq for (seq,) in db.execute("SELECT seq FROM entries ORDER BY seq")]


def assert_one_history(site, calls):
    entries = exported(site.home)
    assert [entry["seq"] for entry in entries] == list(range(1, len(entries) + 1))
    assert len({entry["tool_call_id"] for entry in entries if entry["tool"] == "deal_get"}) == calls
    assert answer(site.home, "verify")["ok"]


def test_every_command_answers_as_it_did_before(site, archive):
    reader, writer = read(site, 2), replace(site.write(person="manager"), run_id=str(uuid.uuid4()))
    proposal = writer.call("deal_close", deal_id=DEAL, outcome="won", reason="Signed").data
    ticket = site.approved(writer, proposal)
    writer.call("proposal_execute", **ticket)
    reader.call("deal_contacts_list", deal_id=DEAL)
    entries, contact = exported(site.home), site.company.deal()["contact_id"]
    questions = [
        *(["runs"], ["writes", "--since", "2020-01-01"], ["who-read", "deal", DEAL], ["person", contact]),
        *(["show", reader.run_id], ["show", writer.run_id], ["reconstruct", entries[0]["tool_call_id"]]),
    ]
    before = [answer(site.home, *question) for question in questions]

    assert archive("first.zip", "--before", entries[3]["at"])["last"] == 3
    assert [answer(site.home, *question) for question in questions] == before
    archive("second.zip")
    assert [answer(site.home, *question) for question in questions] == before
    assert exported(site.home)[: len(entries)] == entries
    assert live_entries(site) == [len(entries) + 2]
    [verified] = answer(site.home, "verify")["logs"]
    assert (verified["problem"], verified["archives"], verified["entries"]) == (None, 2, len(entries) + 2)


def test_budgets_open_proposals_and_undo_are_untouched(site, archive):
    agent = site.write(person="manager")
    change = agent.call("deal_add_note", deal_id=DEAL, body="Called").data
    ticket = site.approved(agent, agent.call("deal_close", deal_id=DEAL, outcome="won", reason="Signed").data)

    def budgets():
        with site.database() as db:
            return db.execute("SELECT * FROM spending").fetchall()

    spent = budgets()
    archive("old.zip")
    assert budgets() == spent != []
    assert agent.call("change_undo", change_id=change["change_id"]).code is None
    assert agent.call("proposal_execute", **ticket).code is None


def test_archiving_under_load_loses_and_repeats_no_entry(site, archive):
    agent, done, codes = site.read(), threading.Event(), []

    def keep_calling():
        while not done.is_set():
            codes.append(agent.call("deal_get", deal_id=DEAL).code)

    callers = [threading.Thread(target=keep_calling) for _ in range(3)]
    for caller in callers:
        caller.start()
    try:
        for number in range(3):
            eventually(lambda so_far=len(codes): len(codes) > so_far + 20)  # noqa: B008  # the count at this moment
            archive(f"{number}.zip")
            assert answer(site.home, "verify")["ok"]
    finally:
        done.set()
        for caller in callers:
            caller.join()
    assert set(codes) == {None}
    assert_one_history(site, len(codes))


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.rpartition(".")[2])
def test_a_kill_at_any_step_loses_nothing_and_the_same_command_finishes(site, as_owner, store, tmp_path, step):
    read(site, 5)
    arguments = ["audit", "archive", str(tmp_path / "old.zip"), *as_owner]
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, step.format(store=store), *arguments], env=environment(site.home.path)
    )
    assert killed.returncode == 9
    read(site)
    assert_one_history(site, 6)

    again = command(site.home, *arguments)
    assert again.exit_code == 0 or "is done" in again.stderr, again.stderr
    assert live_entries(site)[0] > 5
    assert_one_history(site, 6)
    assert not list(tmp_path.glob(".*draft"))


def test_a_missing_archive_is_named_by_every_command_until_it_is_back(site, archive, tmp_path):
    run = read(site, 3).run_id
    archive("first.zip")
    read(site)
    archive("second.zip")
    moved = (tmp_path / "first.zip").rename(tmp_path / "moved.zip")

    [verified] = answer(site.home, "verify")["logs"]
    assert verified["first_bad"] == 1
    assert "first.zip is missing, unreadable or replaced: it has entries 1 to 3" in verified["problem"]
    for question in (["runs"], ["writes"], ["who-read", "deal", 1], ["export"], ["person", 1]):
        assert "first.zip is missing" in command(site.home, "audit", *question).stderr
    assert "first.zip is missing" in answer(site.home, "person", 1)["notes"][0]
    assert "No logged call received" not in command(site.home, "audit", "who-read", "deal", 1).output
    assert "would be lost" in refusal(site.home, "audit", "export", "--after", 1)
    assert answer(site.home, "verify", "--since", exported(site.home)[0]["at"])["ok"]

    both = ["--log", site.home.path, "--log", moved]
    assert [each["problem"] for each in answer(site.home, "verify", *both)["logs"]] == [None]
    assert [row["times"] for row in answer(site.home, "who-read", "deal", DEAL, *both) if row["run_id"] == run] == [3]
    moved.rename(site.home.path / "first.zip")
    assert answer(site.home, "verify")["ok"]


def test_an_archive_verifies_alone_and_a_bundle_holds_the_whole_history(site, archive, tmp_path):
    for name in ("first.zip", "second.zip"):
        read(site, 2)
        archive(name)
    [alone] = answer(tmp_path, "verify", tmp_path / "second.zip")["logs"]
    assert (alone["problem"], alone["first"], alone["entries"]) == (None, 3, 5)
    assert "Entries 1 to 2 are not in it" in command(tmp_path, "audit", "runs", "--log", tmp_path / "second.zip").stderr

    command(site.home, "audit", "export", "--bundle", tmp_path / "whole.zip")
    entries = exported(site.home)
    (tmp_path / "second.zip").unlink()
    assert answer(tmp_path, "verify", tmp_path / "whole.zip")["ok"]
    assert exported(tmp_path, "--log", tmp_path / "whole.zip") == entries

    command(site.home, "audit", "export", "--bundle", tmp_path / "holed.zip")
    assert "second.zip is missing" in answer(tmp_path, "verify", tmp_path / "holed.zip")["logs"][0]["problem"]
    assert "second.zip is missing" in command(tmp_path, "audit", "runs", "--log", tmp_path / "holed.zip").stderr


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("DELETE FROM entries WHERE seq = 2", "Entry 2 was deleted. That is in the archive"),
        ("DELETE FROM entries WHERE seq = 3", "Entry 3 was deleted. That is in the archive"),
        ("UPDATE entries SET body = replace(body, '4821', '1') WHERE seq = 2", "Entry 2 was edited"),
        ("UPDATE anchors SET last = 2", "is not the archive of entries 1 to 3"),
    ],
)
def test_tampering_with_an_archive_is_named(site, archive, tmp_path, statement, words):
    read(site, 3)
    archive("old.zip")
    with zipfile.ZipFile(tmp_path / "old.zip") as packed:
        packed.extractall(tmp_path / "opened")
    tamper(tmp_path / "opened" / "log-000" / "audit.db", statement)
    shutil.make_archive(tmp_path / "old", "zip", tmp_path / "opened")
    assert words in answer(site.home, "verify")["logs"][0]["problem"]


@pytest.fixture
def stopped(tmp_path):
    """A home of format 1, with six entries."""
    shutil.unpack_archive(next((ROOT / "tests" / "homes").glob("format-1*.zip")), tmp_path / "home")
    return Home(tmp_path / "home")


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        (["DELETE FROM anchors"], "Entries 1 to 3 were deleted"),
        (["DELETE FROM entries WHERE seq = 4"], "Entry 4 was deleted"),
        (
            ["DELETE FROM entries WHERE seq = 4", "UPDATE anchors SET last = 4"],
            "anchor for entries 1 to 4 is not signed",
        ),
    ],
)
def test_a_cut_beginning_shows(stopped, tmp_path, statements, words):
    answer(stopped, "archive", tmp_path / "old.zip", "--before", exported(stopped)[3]["at"])
    tamper(stopped.state, *statements)
    assert words in answer(stopped, "verify")["logs"][0]["problem"]


def test_a_log_that_does_not_verify_is_not_archived(stopped, tmp_path):
    tamper(stopped.state, "UPDATE entries SET body = replace(body, '4821', '1') WHERE seq = 1")
    assert "Entry 1 was edited" in refusal(stopped, "audit", "archive", tmp_path / "old.zip")
    assert len(exported(stopped)) == 6
    assert not (tmp_path / "old.zip").exists()


def fill(home, entries):
    with direct.transaction(home, "") as db:
        for _ in range(entries):
            direct.add_entry(db, home, new_entry("request", "read", outcome="ok", method="ping", run_id="r" * 999))


def size_of(home):
    with closing(sqlite3.connect(home.state)) as db:
        db.execute("PRAGMA wal_checkpoint")
    return home.state.stat().st_size


def test_a_log_of_format_1_is_archived_and_shrinks(stopped, tmp_path):
    entries = exported(stopped)
    answer(stopped, "archive", tmp_path / "first.zip")
    assert exported(stopped)[:6] == entries
    fill(stopped, 200)
    full = size_of(stopped)
    assert answer(stopped, "archive", tmp_path / "second.zip")["shrunk"]
    assert size_of(stopped) < full / 4
    assert answer(stopped, "verify")["ok"]


def test_space_is_freed_while_servers_run_and_the_log_stays_append_only(company, tmp_path):
    with ExitStack() as running:
        site = Site(company, tmp_path / "home", running)
        read(site)
        fill(site.home, 200)
        full = size_of(site.home)
        assert answer(site.home, "archive", tmp_path / "old.zip")["shrunk"]
        assert size_of(site.home) < full / 4
        read(site)
        with site.database() as db, pytest.raises(sqlite3.IntegrityError, match="append-only"):
            db.execute("DELETE FROM entries")


def test_a_log_of_format_1_is_archived_under_a_running_server_which_goes_on(company, stopped, tmp_path):
    shutil.copytree(stopped.path / "secrets", tmp_path / "own")
    with ExitStack() as running:
        site = Site(company, stopped.path, running)
        shutil.copytree(tmp_path / "own", stopped.path / "secrets", dirs_exist_ok=True)
        agent = Mcp(site.url("read"), "")
        assert agent.send("tools/list").response.status_code == 401
        assert not answer(stopped, "archive", tmp_path / "old.zip")["shrunk"]
        assert agent.send("tools/list").response.status_code == 401
    assert [entry["seq"] for entry in exported(stopped)] == list(range(1, 10))
    assert answer(stopped, "verify")["ok"]


def test_a_server_starts_on_a_log_whose_archiving_is_still_in_the_wal(stopped, tmp_path):
    migrate(stopped.state)
    with closing(sqlite3.connect(stopped.state)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT 1 FROM entries").fetchall()  # it keeps later commits out of the file
        answer(stopped, "archive", tmp_path / "old.zip")
        assert soundness.head_in_file(stopped.state)[0] == 6
        migrate(stopped.state)


def test_a_reader_that_was_opened_earlier_still_finds_every_entry(site, archive):
    read(site, 3)
    with closing(Log(site.home.state, site.settings.database_url)) as log:
        before = list(log.entries())
        archive("old.zip")
        assert list(log.entries())[:3] == before


def test_a_question_about_later_entries_unpacks_no_archive(site, archive, tmp_path, monkeypatch):
    read(site)
    archive("older.zip")
    archive("old.zip")
    run = read(site).run_id
    monkeypatch.delattr("crmguard_server.evidence.bundle.unpack")
    assert answer(site.home, "show", run)["requests"] == 1
    since = exported(site.home, "--after", 3)[0]["at"]
    for question in (["who-read", "deal", DEAL], ["writes"], ["person", 1], ["runs"], ["verify"]):
        assert answer(site.home, *question, "--since", since)


def test_mistakes_get_one_clear_line(site, archive, as_owner, tmp_path):
    read(site)
    assert "nothing to archive" in refusal(site.home, "audit", "archive", tmp_path / "a", "--before", "1d", *as_owner)
    assert "does not exist" in refusal(site.home, "audit", "archive", tmp_path / "no" / "a", *as_owner)
    archive("old.zip")
    for existing in (tmp_path / "old.zip", site.home.settings):
        assert "exists" in refusal(site.home, "audit", "archive", existing, *as_owner)
    (site.home.path / "archives").mkdir()
    (tmp_path / "old.zip").rename(site.home.path / "archives" / "old.zip")
    assert "named old.zip already" in refusal(site.home, "audit", "archive", tmp_path / "old.zip", *as_owner)
    (tmp_path / "old.zip").write_text("another file of that name")
    assert answer(site.home, "verify")["ok"]


@pytest.mark.system
def test_on_postgres_only_the_owner_can_archive(company, postgres, tmp_path):
    with ExitStack() as running:
        site = Site(company, tmp_path / "home", running, database_url=postgres.new_database())
        read(site, 2)
        archiving = ["audit", "archive", tmp_path / "old.zip"]
        assert "--owner-url" in refusal(site.home, *archiving)
        assert "may not archive" in refusal(site.home, *archiving, "--owner-url", site.settings.database_url)
        with site.database() as db, pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.execute("INSERT INTO anchors (first) VALUES (1)")
        assert live_entries(site) == [1, 2]

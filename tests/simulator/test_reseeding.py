"""`seed --force` in a home that has been used."""

import asyncio
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from crmguard_mockcrm.seeding.recipe import Recipe
from crmguard_server.config.home import Home, SetupError
from crmguard_server.config.settings import Settings
from crmguard_server.runtime.serving import listen
from crmguard_simulator.logins import stdio_credential
from crmguard_simulator.scratch import KEPT, quick_start, scratch_stack
from crmguard_simulator.stack import Stack
from tests.company import Company
from tests.mcp_client import Mcp
from tests.support import DEAL, ROOT, assert_one_line, crmguard, entries_of, environment, http
from tests.tui.test_screens import opened, text

RESEED = ("seed", "--force", "--deals", "150", "--seed", "9")
OLD, NEW = (100, 2, 1, 0), (150, 0, 0, 1)
"""Deals, proposals, changes, and the log's entries about a replacement."""


@pytest.fixture
def home(tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "homes" / "format-1.zip", tmp_path / "home")
    return Home(tmp_path / "home")


@contextmanager
def running(home, **options):
    with Stack(home, Settings(), recipe=Recipe(deals=100), start_method=quick_start(), **options) as stack:
        yield Company(stack.ready())


def count(database, rows):
    with closing(sqlite3.connect(database)) as db:
        return db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]


def state(home):
    kept = (count(home.state, rows) for rows in ("proposals", "changes", "entries WHERE kind = 'data_replaced'"))
    return count(home.path / "crm" / "crm.db", "deals"), *kept


def audit(home, *arguments):
    return json.loads(crmguard("audit", *arguments, "--json", home=home.path).stdout)


@pytest.mark.parametrize(
    ("step", "ending", "expected"),
    [
        ("crmguard_mockcrm.seeding.seeder:hire", "SIGINT", OLD),
        ("crmguard_mockcrm.seeding.seeder:hire", "SIGKILL", OLD),
        ("crmguard_server.audit.checkpoints:write", "SIGINT", NEW),
        ("crmguard_server.audit.checkpoints:write", "SIGKILL", NEW),
        ("crmguard_mockcrm.seeding.seeder:install", "SIGKILL", NEW),
    ],
)
def test_an_interruption_leaves_the_old_data_with_its_undo_or_the_new_data_with_none(home, step, ending, expected):
    module, name = step.split(":")
    script = (
        f"import signal, {module} as module; from crmguard_server.commands.cli import main; step = module.{name}\n"
        f"module.{name} = lambda *given, **named: signal.raise_signal(signal.{ending}) or step(*given, **named)\n"
        "main()"
    )
    ended = subprocess.run([sys.executable, "-c", script, *RESEED], env=environment(home.path), capture_output=True)
    assert (ended.returncode != 0, ended.stderr.strip()) == (True, b"")
    if ending == "SIGKILL":
        with Stack(home, Settings(), skip=("crm", "issuer", "read", "write", "desk")):
            pass
    assert state(home) == expected
    assert audit(home, "verify")["ok"]


def test_no_token_or_credential_from_before_works_afterwards(home, monkeypatch):
    def answers(company):
        client, _, token = credential.partition(":")
        form = {"grant_type": "refresh_token", "client_id": client, "refresh_token": token}
        return [
            company.crm("GET", f"/deals/{DEAL}", token=personal).status_code,
            company.exchange("read-server", tokens["access_token"]).status_code,
            company.post_token(
                "summary", grant_type="refresh_token", refresh_token=tokens["refresh_token"]
            ).status_code,
            http.post(f"{company.urls['issuer']}/token", data=form).status_code,
        ]

    with running(home, skip=("read", "write", "desk")) as company:
        tokens, personal = company.sign_in(), company.token(None, "rep", "crm")
        credential = asyncio.run(stdio_credential(home, company.urls, "summary", "rep", "read"))
        company.edit("PATCH", "/admin/users/rep", enabled=False)
        company.edit("PATCH", "/admin/flows/summary", enabled=False)
        ports = iter(company.stack.ports.values())
    assert crmguard(*RESEED, home=home.path).returncode == 0
    # A token names its issuer's address, so the stack must come back on the same ports.
    monkeypatch.setattr("crmguard_simulator.stack.listen", lambda _: listen(next(ports)))
    with running(home, skip=("read", "write", "desk")) as company:
        assert answers(company) == [401, 400, 400, 400]
        assert company.crm(
            "GET", f"/deals/{DEAL}", token=company.sign_in(None, "rep", "crm")["access_token"]
        ).is_success


@pytest.fixture(scope="module")
def twice_seeded(tmp_path_factory):
    """One run reads and changes deal 4821 in the old data and in the new. `manager` reads only the old."""
    home = Home(tmp_path_factory.mktemp("twice"))
    for texts in (["One", "Two"], ["Three"]):
        with running(home, skip=["desk"]) as company:
            people = ["rep", "manager"] if len(texts) == 2 else ["rep"]
            for person in people:
                Mcp(company.urls["read"], company.token("pipeline", person)).call("deal_get", deal_id=DEAL)
            writer = Mcp(company.urls["write"], company.token("pipeline", "rep", "write"))
            assert all(writer.call("deal_set_next_step", deal_id=DEAL, next_step=each).code is None for each in texts)
        if len(texts) == 2:
            assert crmguard(*RESEED, home=home.path).returncode == 0
    return home


def replaced_at(home):
    [entry] = entries_of(home, {"kind": "data_replaced"})
    return entry["at"]


def test_who_read_shows_readings_of_earlier_data_apart(twice_seeded):
    at = replaced_at(twice_seeded)
    found = audit(twice_seeded, "who-read", "deal", DEAL, "--tool", "deal_get")
    assert [(each["on_behalf_of"], each["times"], each["data"], each["replaced_at"]) for each in found] == [
        ("rep", 1, "current", None),
        ("manager", 1, "earlier", at),
        ("rep", 1, "earlier", at),
    ]
    printed = crmguard("audit", "who-read", "deal", DEAL, "--user", "manager", home=twice_seeded.path).stdout
    current, _, earlier = printed.partition("In earlier data")
    assert ("No logged call" in current, "manager" in current, "manager" in earlier) == (True, False, True)


def test_writes_counts_the_old_record_and_the_new_apart(twice_seeded):
    [tool] = audit(twice_seeded, "writes")["tools"]
    counted = [(each["times"], each.get("replaced_at")) for each in tool["records"]]
    assert counted == [(2, replaced_at(twice_seeded)), (1, None)]
    assert "earlier data" in crmguard("audit", "writes", home=twice_seeded.path, COLUMNS="200").stdout


def test_show_offers_undo_only_in_the_current_data_and_lists_earlier_readings_apart(twice_seeded):
    [run] = audit(twice_seeded, "runs", "--user", "rep")
    shown = audit(twice_seeded, "show", run["run_id"])
    assert [each["can_be_undone"] for each in shown["changed"]] == [False, False, True]
    [earlier] = shown["read_earlier"]
    assert (earlier["replaced_at"], earlier["read"]["deal"]["ids"]) == (replaced_at(twice_seeded), [DEAL])
    [old] = audit(twice_seeded, "runs", "--user", "manager")
    assert audit(twice_seeded, "show", old["run_id"])["replaced_at"] == replaced_at(twice_seeded)
    assert "In earlier data" in crmguard("audit", "show", old["run_id"], home=twice_seeded.path).stdout


def test_reconstruct_says_that_the_data_was_replaced(twice_seeded):
    old, _, new = (each["tool_call_id"] for each in entries_of(twice_seeded, {"tool": "deal_get"}))
    assert_one_line(crmguard("audit", "reconstruct", old, home=twice_seeded.path), replaced_at(twice_seeded))
    assert audit(twice_seeded, "reconstruct", new)["matches"]


@pytest.mark.anyio
async def test_replay_shows_where_in_a_run_the_data_was_replaced(twice_seeded):
    [run] = audit(twice_seeded, "runs", "--user", "rep")
    async with opened(twice_seeded.path, run["run_id"], size=(120, 50)) as pilot:
        await pilot.press("end")
        assert "NEW DATA" in text(pilot)


@pytest.mark.both_stores
def test_the_replacement_is_a_signed_entry_of_the_log(site):
    site.read().call("deal_get", deal_id=DEAL)
    assert crmguard(*RESEED, home=site.home.path).returncode == 0
    assert [entry["kind"] for entry in site.log()] == ["request", "data_replaced"]
    [log] = audit(site.home, "verify")["logs"]
    assert (log["problem"], log["signed_through"]) == (None, 2)
    assert [each["data"] for each in audit(site.home, "who-read", "deal", DEAL)] == ["earlier"]
    assert "data_replaced" in crmguard("audit", "export", "--csv", home=site.home.path).stdout


@pytest.mark.system
@pytest.mark.parametrize("store", ["postgres"])
def test_a_database_is_touched_only_by_its_own_home(site, home, tmp_path):
    agent, url = site.write(person="manager"), site.settings.database_url
    proposal = agent.call("deal_close", deal_id=DEAL, outcome="won", reason="Signed.").data
    for other in (home.path, tmp_path / "new"):
        assert_one_line(crmguard(*RESEED, home=other, CRMGUARD_DATABASE_URL=url), "another home")
    assert (state(home), (tmp_path / "new" / "secrets").exists()) == (OLD, False)
    assert agent.call("proposal_get", proposal_id=proposal["proposal_id"]).code is None
    site.home.settings.write_text("")
    assert_one_line(crmguard(*RESEED, home=site.home.path), "database_url")
    assert crmguard(*RESEED, home=site.home.path, CRMGUARD_DATABASE_URL=url).returncode == 0
    assert agent.call("proposal_get", proposal_id=proposal["proposal_id"]).code == "not_found"


def test_pruning_removes_only_what_crmguard_made(tmp_path):
    made = Path(json.loads(crmguard("run", "summary", "--json", home=tmp_path).stdout)["home"])
    runs = made.parent
    oldest = made.rename(runs / "20200101T000000.000000000Z-without-split-gate")
    kept = [shutil.copytree(oldest, runs / f"20190101T000000.00000000{n}Z-hardened") for n in range(2)]
    kept += [shutil.copytree(oldest, runs / "20190101T000000.000000000Z-hardened-copy"), runs / "1Z-thesis"]
    kept[-1].mkdir()
    (kept[0] / "notes.txt").write_text("Mine")
    (kept[1] / "crm" / "notes.txt").write_text("Mine")
    for number in range(KEPT - 1):
        (runs / f"20210101T000000.{number:09}Z-naive").mkdir()
    before = [sorted(folder.rglob("*")) for folder in kept]
    scratch_stack(Home(tmp_path), frozenset())
    assert [sorted(folder.rglob("*")) for folder in kept] == before
    assert set(runs.glob("201*")) | set(runs.glob("1Z*")) == set(kept)
    assert (oldest.exists(), len(list(runs.glob("2021*")))) == (False, KEPT - 1)


def test_up_leaves_a_stack_file_that_is_not_its_own(tmp_path):
    (tmp_path / "stack.json").write_text('{"mine": 1}')
    with pytest.raises(SetupError, match=r"stack\.json"), running(Home(tmp_path)):
        pass
    assert (tmp_path / "stack.json").read_text() == '{"mine": 1}'

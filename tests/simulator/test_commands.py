import json
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import jwt
import psutil
import pytest

from tests.mcp_client import Mcp
from tests.support import COMMAND, DEAL, assert_one_line, crmguard, environment, eventually, http

SERVICES = ["crm", "issuer", "read", "write", "desk"]


@contextmanager
def up(home, *options):
    command = [*COMMAND, "up", "--port", "0", "--json", *options]
    with subprocess.Popen(
        command, env=environment(home), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as launcher:
        try:
            yield launcher, json.loads(launcher.stdout.readline())
        finally:
            launcher.terminate()


def test_help_loads_no_heavy_library():
    script = "import sys; from crmguard_server.commands.cli import crmguard as c; "
    script += "c(['-h'], standalone_mode=0); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "demo" in printed
    assert not {"mcp", "pydantic", "fastapi", "rich", "faker", "textual", "asyncio"} & set(printed)


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_up_seeds_an_empty_home_serves_and_leaves_no_process(tmp_path, ending):
    home = tmp_path / "mój dom"
    with up(home) as (launcher, stack):
        assert json.loads((home / "stack.json").read_text())["pids"] == stack["pids"]
        assert len({stack["pids"][name] for name in SERVICES}) == 5
        token = crmguard("token", "--flow", "summary", "--user", "rep", "--for", "read", home=home).stdout
        assert Mcp(stack["read"], token.strip()).call("deal_get", deal_id=DEAL).code is None
        assert_one_line(crmguard("seed", "--force", home=home), "is running")
        children = psutil.Process(launcher.pid).children(recursive=True)
        listening = {each.laddr.ip for child in children for each in child.net_connections() if each.status == "LISTEN"}
        assert listening == {"127.0.0.1"}
        getattr(launcher, ending)()
        eventually(lambda: all(not child.is_running() or child.status() == "zombie" for child in children))
        assert launcher.stderr.read() == ""
    assert (home / "stack.json").exists() == (ending == "kill")
    assert home.stat().st_mode & 0o077 == 0
    [entry] = map(json.loads, crmguard("audit", "export", home=home).stdout.splitlines())
    assert entry["tool"] == "deal_get"


def test_a_naive_stack_says_what_it_lacks_and_a_stopped_service_can_be_served_again(tmp_path):
    with up(tmp_path, "--naive") as (launcher, stack):
        assert all("WEAKENED" in launcher.stderr.readline() for _ in range(7))
        assert stack["pids"]["read"] == stack["pids"]["write"]
        psutil.Process(stack["pids"]["desk"]).kill()
        assert "crmguard serve desk" in launcher.stderr.readline()
        with subprocess.Popen([*COMMAND, "serve", "desk"], env=environment(tmp_path), stderr=subprocess.PIPE) as desk:
            desk.stderr.readline()
            assert http.get(f"{stack['desk']}/healthz").is_success
            desk.terminate()
        assert desk.returncode == 0


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert_one_line(crmguard("up", "--port", port, home=tmp_path), port, "--port")


def test_seed_never_overwrites_without_force_and_then_keeps_the_secrets(tmp_path):
    assert json.loads(crmguard("seed", "--deals", 100, "--json", home=tmp_path).stdout)["deals"] == 100
    passwords = (tmp_path / "passwords.json").read_text()
    assert_one_line(crmguard("seed", home=tmp_path), "--force")
    assert "150 deals" in crmguard("--home", tmp_path, "seed", "--deals", 150, "--force", home="/nonexistent").stdout
    assert (tmp_path / "passwords.json").read_text() == passwords


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("seed --deals 5", "--deals"),
        ("seed --locale xx", "pl_PL"),
        ("run sumary", "summary"),
        ("run summary --without nothing", "narrowing"),
        ("run summary --naive --without gate", "--naive"),
        ("token --user rep --for read", "--flow"),
        ("token --flow summary --user rep --for crm", "read or write only"),
        ("token --user rep --for crm", "crmguard up"),
        ("approvals list --user rep", "crmguard up"),
        ("serve read --port 0", "crmguard seed"),
        ("audit export", "crmguard demo"),
        ("audit runs --since yesterday", "2027-01-31"),
        ("replay", "crmguard demo"),
        ("demo --present", "terminal"),
        ("frobnicate", "--help"),
    ],
)
def test_a_mistake_ends_in_one_line(tmp_path, arguments, words):
    assert_one_line(crmguard(*arguments.split(), home=tmp_path), words)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda home: (home / "crmguard.toml").write_text("row_limt = 1"), "row_limt"),
        (lambda home: (home / "audit.db").write_text("not a database" * 100), "audit.db"),
        (lambda home: (home / "crm" / "crm.db").write_text("not a database" * 100), "crm.db"),
        (lambda home: (home / "secrets" / "read.json").write_text('{"format": 2}'), "newer"),
        (lambda home: run_sql(home / "audit.db", "PRAGMA user_version = 99"), "newer"),
        (lambda home: run_sql(home / "crm" / "crm.db", "UPDATE _sqlite_migrations SET name = 'format-99'"), "newer"),
    ],
)
def test_a_damaged_or_newer_home_is_refused_in_one_line(tmp_path, damage, words):
    crmguard("seed", "--deals", 100, home=tmp_path)
    damage(tmp_path)
    assert_one_line(crmguard("up", "--port", 0, home=tmp_path), words)


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(statement)


def test_token_takes_scopes_and_a_deal_and_names_mistakes(company):
    def token(arguments):
        return crmguard("token", "--for", "read", *arguments.split(), home=company.home.path)

    printed = token("--flow summary --user rep --scope crm.deals.read --deal 4821").stdout
    claims = jwt.decode(printed.strip(), options={"verify_signature": False})
    assert (claims["scope"], claims["deal_id"]) == ("crm.deals.read", DEAL)
    assert_one_line(token("--flow summary --user bob"), "bob", "rep")
    assert_one_line(token("--flow admin --user rep"), "pipeline")
    assert_one_line(token("--flow summary --user rep --scope crm.deals.write"), "can ask only for")


def test_approvals_from_a_terminal(company):
    def approvals(*arguments):
        return crmguard("approvals", *arguments, home=company.home.path)

    agent = Mcp(company.urls["write"], company.token("pipeline", "director", "write"))
    proposal_id = agent.call("deal_close", deal_id=DEAL, outcome="won", reason="[/b]\x1b[2J").data["proposal_id"]
    listed = approvals("list", "--user", "rep").stdout
    assert all(part in listed for part in (proposal_id, "negotiation → won", "[/b]\\x1b[2J"))
    assert_one_line(approvals("approve", proposal_id, "--user", "director"), "your own request")
    assert_one_line(approvals("approve", proposal_id, "--user", "rep", "--digest", "other", "--json"), "on your screen")
    assert json.loads(approvals("approve", proposal_id, "--user", "rep", "--json").stdout)["status"] == "approved"
    assert_one_line(approvals("reject", proposal_id, "--user", "duty", "--json"), "Approved by rep")
    assert approvals("withdraw", proposal_id, "--user", "rep").stdout == "Withdrawn by rep. Nothing was changed.\n"
    [latest, *_] = json.loads(approvals("list", "--decided", "--user", "rep", "--json").stdout)["decided"]
    assert (latest["proposal_id"], latest["decision"]) == (proposal_id, "withdrawn")
    assert "withdrew" in approvals("list", "--decided", "--user", "director").stdout

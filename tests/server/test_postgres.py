"""What is particular to PostgreSQL. The tests that are marked `both_stores` cover the rest."""

import asyncio
import json
import re
import uuid
from dataclasses import replace

import psycopg
import pytest
from cryptography.fernet import Fernet

from crmguard_server.config.keys import Keys
from crmguard_server.store.postgres.connection import connect
from crmguard_server.store.store import open_store
from tests.support import DEAL, assert_one_line, crmguard, eventually

pytestmark = pytest.mark.system
WHY_NO_VALUES = re.compile('"values_unknown": .*')
"""A bundle has no CRM, and this home has no token for its own."""


@pytest.fixture
def store():
    return "postgres"


def serve(site, url):
    return crmguard("serve", "read", "--port", 0, home=site.home.path, CRMGUARD_DATABASE_URL=url)


def as_owner(postgres, url, statement):
    with connect(postgres.as_owner(url)) as db:
        db.execute(statement)


def test_a_database_is_prepared_as_the_manual_says(postgres, new_site):
    url = postgres.new_database(prepared=False)
    site = new_site(database_url=url)
    assert_one_line(serve(site, url), "prepare-database")
    assert_one_line(crmguard("audit", "runs", home=site.home.path), "prepare-database")
    for _ in range(2):
        assert "ready" in crmguard("prepare-database", postgres.as_owner(url), home=site.home.path).stdout
        assert site.read().call("deal_get", deal_id=DEAL).code is None
    assert (len(site.log()), site.home.state.exists()) == (2, False)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE entries SET hash = ''",
        "DELETE FROM entries",
        "TRUNCATE entries",
        "DROP TABLE entries",
        "ALTER TABLE entries RENAME TO old",
        "UPDATE runs SET person = 'rep'",
    ],
)
def test_the_servers_role_cannot_change_the_log(site, statement):
    with site.database() as db, pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute(statement)


def test_a_server_refuses_a_role_that_could_change_the_log(postgres, site):
    url = site.settings.database_url
    assert_one_line(serve(site, postgres.as_owner(url)), "could change the audit log")
    as_owner(postgres, url, "GRANT UPDATE (body) ON entries TO servers")
    assert_one_line(serve(site, url), "could change the audit log")


@pytest.mark.parametrize("name", ["digest_key", "sealing_key", "checkpoint_key"])
def test_a_replica_with_another_key_is_refused(site, name):
    site.url("write")
    secrets, other = site.home.secrets_file("write"), Fernet.generate_key().decode()
    secrets.write_text(json.dumps(json.loads(secrets.read_text()) | {name: other}))
    assert_one_line(crmguard("serve", "write", "--port", 0, home=site.home.path), f"another {name}")


def test_a_database_from_a_newer_version_is_refused(postgres, site):
    as_owner(postgres, site.settings.database_url, "INSERT INTO formats VALUES (99)")
    assert_one_line(serve(site, site.settings.database_url), "newer")
    assert_one_line(crmguard("audit", "runs", home=site.home.path), "newer")


def test_a_mistake_in_the_url_is_one_line_without_the_password(postgres, site):
    for url, cause in {
        f"postgresql://servers:hunter2@127.0.0.1:{postgres.port}/postgres": "password authentication failed",
        "postgresql://servers:hunter2%zz@127.0.0.1/postgres": "no PostgreSQL URL",
        "postgresql://servers:hunter2%e9@127.0.0.1/postgres": "percent-encoded",
        "postgresql://localhost:hunter2/hunter2@127.0.0.1/postgres": "percent-encoded",
        "postgresql://servers:p@hunter2@127.0.0.1/postgres": "percent-encoded",
        "mysql://servers:hunter2@127.0.0.1/crm": "must look like",
    }.items():
        assert_one_line(finished := serve(site, url), cause)
        assert "hunter2" not in finished.stderr


def test_every_question_gets_the_answer_that_a_bundle_of_the_same_log_gives(site, tmp_path):
    agent = replace(site.write(person="manager"), run_id=str(uuid.uuid4()))
    replace(site.read("pipeline", "manager"), run_id=agent.run_id).rows("deal_list", owner_id="rep")
    site.read().call("deal_get", deal_id=DEAL)
    agent.call("deal_add_note", deal_id=DEAL, body="x")
    proposal = agent.call("deal_close", deal_id=DEAL, outcome="won", reason="Signed.").data
    agent.call("proposal_execute", **site.approved(agent, proposal))
    assert site.desk("rep", path="/%00").status_code == 404
    crmguard("audit", "export", "--bundle", bundle := tmp_path / "log.zip", home=site.home.path)
    for question in (
        "runs",
        "runs --user rep",
        f"show {agent.run_id[:6]}",
        f"who-read deal {DEAL}",
        "writes --since 2020-01-01",
        "export",
    ):
        asked = ["audit", *question.split(), "--json"]
        answer = crmguard(*asked, home=site.home.path).stdout
        assert len(answer) > 100
        from_the_bundle = crmguard(*asked, "--log", bundle, home=tmp_path).stdout
        assert WHY_NO_VALUES.sub("", answer) == WHY_NO_VALUES.sub("", from_the_bundle)
    assert crmguard("audit", "verify", bundle, home=tmp_path).returncode == 0


def test_verify_finds_what_the_owner_has_changed(postgres, site):
    for _ in range(3):
        site.read().call("deal_get", deal_id=DEAL)
    as_owner(postgres, site.settings.database_url, "UPDATE entries SET body = replace(body, 'rep', 'x') WHERE seq = 2")
    assert "Entry 2 was edited" in crmguard("audit", "verify", home=site.home.path).stdout


def test_a_home_that_moves_to_postgres_keeps_its_first_log(new_site):
    first = new_site(database_url="")
    first.read().call("deal_get", deal_id=DEAL)
    new_site(first.home.path).read().tools()
    verified = json.loads(crmguard("audit", "verify", "--json", home=first.home.path).stdout)
    assert [(each["entries"], each["problem"]) for each in verified["logs"]] == [(1, None)] * 2


def test_a_scenario_leaves_the_users_database_alone(site):
    variable = {"CRMGUARD_DATABASE_URL": site.settings.database_url}
    ran = json.loads(crmguard("run", "summary", "--json", home=site.home.path, **variable).stdout)
    assert site.log() == []
    assert crmguard("audit", "verify", ran["home"], home=site.home.path, **variable).returncode == 0


@pytest.fixture
def configure_commits(postgres):
    """Sets `synchronous_commit` for the whole server, as an administrator would while the servers run."""
    with connect(postgres.url("owner")) as db:

        def configure(value):
            db.execute(f"ALTER SYSTEM SET synchronous_commit = '{value}'")
            db.execute("SELECT pg_reload_conf()")
            configured = "SELECT reset_val FROM pg_settings WHERE name = 'synchronous_commit'"
            eventually(lambda: db.execute(configured).fetchone() == (value,))

        yield configure
        configure("on")


@pytest.mark.parametrize("first", ["on", "local"])
def test_no_commit_is_weaker_than_on_whatever_is_configured_and_when(postgres, site, configure_commits, first):
    url = site.settings.database_url
    as_owner(postgres, url, "ALTER TABLE entries ADD committed text DEFAULT current_setting('synchronous_commit')")
    configure_commits(first)
    agent = site.read()
    for value in (first, "off", "local", "remote_write", "remote_apply"):
        configure_commits(value)
        assert agent.call("deal_get", deal_id=DEAL).code is None
        with site.database() as db:
            [(by_a_server,)] = db.execute("SELECT committed FROM entries ORDER BY seq DESC LIMIT 1")
            [(by_a_command,)] = db.execute("SHOW synchronous_commit")
        assert by_a_server == by_a_command == ("remote_apply" if value == "remote_apply" else "on")


def idle_behind_an_archive(postgres, site):
    """A server that last saw entry 1, which has been archived since. Another server has written up to entry 4."""
    idle, busy = site.read(), site.write()
    assert idle.call("deal_get", deal_id=DEAL).code is None
    eventually(lambda: '"seq":1' in (site.home.path / "postgres-checkpoints.jsonl").read_text().replace(" ", ""))
    for _ in range(3):
        busy.tools()
    as_owner(postgres, site.settings.database_url, "DELETE FROM entries WHERE seq < 4")
    return idle


def test_an_entry_that_was_archived_is_not_taken_for_lost(postgres, site):
    assert idle_behind_an_archive(postgres, site).call("deal_get", deal_id=DEAL).code is None


@pytest.mark.parametrize(
    "loss",
    [
        "DELETE FROM entries",
        "UPDATE chain_head SET seq = 0",
        "INSERT INTO entries VALUES (0, '{}', 'older')",  # so that the missing entry is a gap
    ],
)
def test_no_other_missing_entry_passes_for_archived(postgres, site, loss):
    idle = idle_behind_an_archive(postgres, site)
    as_owner(postgres, site.settings.database_url, loss)
    assert "restarts the server" in idle.call("deal_get", deal_id=DEAL).text


@pytest.mark.anyio
async def test_a_work_that_asks_something_new_each_time_fails_alone_and_says_why(site, caplog):
    async with open_store(site.home.state, site.settings.database_url, Keys("key"), {}) as store:
        works = [lambda state: state.has_ended(str(uuid.uuid4()), 0), lambda state: state.has_ended("same", 0)]
        endless, sound = await asyncio.gather(*map(store.write, works), return_exceptions=True)
    assert (endless.code, sound) == ("internal_error", False)
    assert "asks something new each time" in caplog.text


@pytest.mark.anyio
async def test_any_text_reaches_the_database_as_a_value(site):
    texts = ["'); DELETE FROM deliveries; --", "\\'", "%s %(person)s ? :person", "$$ \n ż😀", "VALUES (?)"]
    async with open_store(site.home.state, site.settings.database_url, Keys("key"), {}) as store:
        await store.write(lambda state: [state.deliver(text, {text}) for text in texts])
        found = await store.read(lambda state: [state.delivered(text, 0) for text in texts])
    assert found == [{text} for text in texts]


def test_a_server_cannot_store_columns_that_contradict_an_entry(postgres):
    with connect(postgres.new_database()) as db:
        body = '{"tool": "deal_get", "row_count": 3, "change": {"change_id": "chg_1"}}'
        db.execute("INSERT INTO entries (seq, body, hash, tool, row_count) VALUES (1, %s, '', 'hidden', 0)", [body])
        assert db.execute("SELECT tool, row_count, change_id FROM entries").fetchall() == [("deal_get", 3, "chg_1")]

import json
import os
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing

import anyio
import pytest

from crmguard_server import upstream
from crmguard_server.commands.doctor_checks import examine
from crmguard_server.config.home import Home, write_json
from crmguard_server.store.sqlite.schema import migrate
from tests.provider import INTEGRATION, providing
from tests.support import COMMAND, environment


@pytest.fixture
def home(company, tmp_path):
    """With the mock's secrets and addresses, and no store yet."""
    shutil.copytree(company.home.path / "secrets", tmp_path / "secrets")
    configure(Home(tmp_path), **{f"{name}_url": url for name, url in company.urls.items()})
    return Home(tmp_path)


@pytest.fixture
def provider(home):
    with providing() as provider:
        configure(home, issuer_url=provider.url, integration=INTEGRATION)
        yield provider


def configure(home, **changed):
    def toml(value):
        return json.dumps(value, separators=(", ", " = "))

    settings = home.written_settings() | changed
    home.settings.write_text("\n".join(f"{name} = {toml(value)}" for name, value in settings.items()))


def findings(home, token=None, services=("read", "write", "desk")):
    upstream._lately_reported.clear()  # each real run is a process of its own
    return anyio.run(examine, home, services, token)


def faults(home, token=None, services=("read", "write", "desk")):
    found = [each for each in findings(home, token, services) if each.status == "fault"]
    assert all(each.fix for each in found)
    return "\n".join(f"{each.subject}: {each.message} {each.fix}" for each in found)


def doctor(home, *arguments, **stdin):
    command = [*COMMAND, "doctor", *arguments]
    return subprocess.run(command, env=environment(home.path), capture_output=True, text=True, timeout=60, **stdin)


def files(home):
    return {path: path.read_bytes() for path in home.path.rglob("*") if path.is_file()}


def test_a_sound_deployment_has_no_fault_and_nothing_is_changed(company, home):
    for prepare in (lambda path: None, migrate):
        prepare(home.state)
        before = files(home)
        for sign_in in (("summary", "rep", "read"), ("pipeline", "rep", "write"), (None, "rep", "desk")):
            found = findings(home, company.token(*sign_in))
            assert [each for each in found if each.status == "fault"] == []
            assert [each.subject for each in found if "admitted" in each.message] == [f"token at {sign_in[2]}"]
        assert files(home) == before


@pytest.mark.both_stores
def test_the_store_of_a_running_server_is_sound(site, company):
    site.read().tools()
    configure(site.home, **{f"{name}_url": url for name, url in company.urls.items()})
    assert [each.status for each in findings(site.home) if each.subject == "store"] == ["ok"]


def test_faults_in_the_settings_and_the_secrets_are_named(home):
    write_json(home.secrets_file("read"), home.secrets("read") | {"digest_key": "another"})
    write_json(home.secrets_file("desk"), home.secrets("desk") | {"sealing_key": "too short"})
    configure(home, flows={"host": "sumary"})
    found = faults(home)
    for words in ("differ in digest_key", "desk.json has no valid sealing_key", "'sumary'"):
        assert words in found
    assert "too short" not in found

    home.secrets_file("desk").unlink()
    assert "desk.json is missing" in faults(home)
    assert "desk.json" not in faults(home, services=["read"])
    configure(home, read_audience="same", write_audience="same")
    assert "read_audience and write_audience" in faults(home)


def test_a_store_that_is_older_newer_or_damaged_is_named_and_left_alone(home):
    migrate(home.state)
    for version, status, words in ((1, "note", "upgrades"), (99, "fault", "newer crmguard")):
        with closing(sqlite3.connect(home.state)) as db:
            db.execute(f"PRAGMA user_version = {version}")
        before = files(home)
        [found] = [each for each in findings(home) if each.subject == "store"]
        assert (found.status, words in found.message, files(home)) == (status, True, before)
    home.state.write_bytes(b"no database" * 1000)
    assert "is damaged" in faults(home)


def test_faults_at_the_issuer_are_named(home, provider):
    assert faults(home) == ""
    provider.metadata |= {"subject_types_supported": ["pairwise"], "code_challenge_methods_supported": ["plain"]}
    assert "Set person_claim" in faults(home)
    assert "S256" in faults(home)
    provider.keys = []
    assert "publishes no key" in faults(home)
    configure(home, issuer_url=f"{provider.url}/")
    assert f"it calls itself '{provider.url}'" in faults(home)


def test_a_crm_that_is_away_and_a_wrong_client_secret_are_named(company, home):
    write_json(home.secrets_file("read"), home.secrets("read") | {"client_secret": "wrong"})
    assert "invalid_client" in faults(home, company.token("summary", "rep", "read"))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        configure(home, crm_resource=company.urls["crm"], crm_url=f"http://127.0.0.1:{unused.getsockname()[1]}")
        assert "Check crm_url" in faults(home)
    configure(home, integration="no_such_module:CRM")
    assert "Cannot load the integration" in faults(home)


def test_missing_capabilities_are_listed(home, provider):
    assert any("lacks history, so" in each.message for each in findings(home) if each.status == "note")


def test_following_the_advice_admits_an_agents_token(home, provider):
    token = provider.sign({"aud": ["api://read", "account"], "oid": "anna", "azp": "host", "scp": "Deals.Read"})
    steps = [
        ("set read_audience", {"read_audience": "api://read"}),
        ("add it to ignored_audiences", {"ignored_audiences": ["account"]}),
        ("Set person_claim to one that it has: oid", {"person_claim": "oid"}),
        ('Set account_claim = "client_id"', {"account_claim": "client_id"}),
        ("flows, map 'host' to one of: pipeline, summary", {"flows": {"host": "summary"}}),
        ("in the setting scopes", {"scopes": {"Deals.Read": "crm.deals.read"}}),
    ]
    for advice, setting in steps:
        assert advice in faults(home, token)
        configure(home, **setting)
    assert faults(home, token) == ""


def test_other_tokens_get_their_own_advice(company, home, provider):
    approver = {"aud": company.urls["desk"], "sub": "anna", "azp": "desk", "scope": "desk.decide"}
    for changed, advice in [
        ({"azp": "portal"}, "set desk_client_id"),
        ({"scope": "Decide"}, "in the setting scopes"),
        ({"exp": 1}, "has expired"),
        ({"iss": "https://another.example\x1b[2J"}, r"'https://another.example\x1b[2J'. If that is your provider"),
        ({"cnf": {}}, "bound to a key"),
        ({"aud": [company.urls["desk"], company.urls["read"]]}, "no setting admits it"),
    ]:
        assert advice in faults(home, provider.sign(approver | changed))
    assert "It is no JWT" in faults(home, "opaque")


def test_the_command_takes_a_token_from_a_pipe_and_never_prints_it(company, home):
    token = company.token("summary", "rep", "read")
    admitted = doctor(home, "--token", "--json", input=f"Authorization: Bearer {token}\r\n")
    refused = doctor(home, "--token", "--service", "desk", input=token)
    misplaced = doctor(home, "--token", token, input="")
    assert [each.returncode for each in (admitted, refused, misplaced)] == [0, 1, 2]
    assert json.loads(admitted.stdout)["ok"]
    assert "faults were found" in refused.stdout
    for finished in (admitted, refused, misplaced):
        assert not any(part in finished.stdout + finished.stderr for part in token.split("."))


def test_a_terminal_or_an_open_empty_pipe_holds_nothing_up(home):
    for opened in (os.pipe, getattr(os, "openpty", os.pipe)):
        ends = opened()
        try:
            assert doctor(home, stdin=ends[0]).returncode == 0
            if opened is os.pipe:
                waited = doctor(home, "--token", stdin=ends[0])
                assert (waited.returncode, "No token came" in waited.stderr) == (1, True)
        finally:
            for end in ends:
                os.close(end)


def test_a_server_that_has_no_client_at_the_provider_gets_a_note(home):
    write_json(home.secrets_file("read"), home.secrets("read") | {"client_id": "", "client_secret": ""})
    assert [each.status for each in findings(home) if each.subject == "secrets"] == ["note"]


@pytest.mark.filterwarnings("ignore:.imghdr. is deprecated:DeprecationWarning")  # which Apprise imports
def test_mistakes_in_notify_and_a_wrong_path_to_the_crm_are_faults(company, home):
    configure(home, notify={"Manager": "json://127.0.0.1/hook"})
    assert "notify names 'Manager'" in faults(home)
    configure(home, notify={"rep": "slak://x"})
    assert "rep needs one URL" in faults(home)
    configure(home, notify={}, crm_url=f"{company.urls['crm']}/wrong", crm_resource=company.urls["crm"])
    assert "(not_found)" in faults(home)

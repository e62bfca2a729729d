import json
import sys

import pytest

from crmguard_server.config.home import SERVERS, Home, read_json, write_json
from crmguard_server.config.settings import Settings, load_settings
from tests.mcp_client import Mcp
from tests.simulator.test_commands import up
from tests.support import DEAL, assert_one_line, at_once, crmguard

KEYS = ("digest_key", "sealing_key", "checkpoint_key")


@pytest.fixture
def home(tmp_path):
    made = Home(tmp_path / "mój dom")
    assert crmguard("init", home=made.path).returncode == 0
    return made


def keys_of(home, server):
    return {name: key for name, key in read_json(home.secrets_file(server)).items() if name in KEYS}


def files_of(home):
    return {path: path.read_bytes() for path in home.path.rglob("*") if path.suffix in (".json", ".toml", ".db")}


def fill_in(home, server):
    path = home.secrets_file(server)
    write_json(path, read_json(path) | {"client_id": f"our-{server}", "client_secret": "from-our-provider"})


def test_it_makes_private_keys_and_commented_settings_and_no_mock(home, tmp_path):
    assert files_of(home).keys() == {home.settings, *map(home.secrets_file, SERVERS)}
    assert load_settings(home) == Settings()
    assert "# issuer_url = " in home.settings.read_text(encoding="utf-8")
    assert keys_of(home, "write") == keys_of(home, "desk")
    assert keys_of(home, "write").items() - keys_of(home, "read").items() == {
        ("sealing_key", keys_of(home, "write")["sealing_key"])
    }
    if sys.platform != "win32":
        for path in (home.path, home.path / "secrets", *files_of(home)):
            assert path.stat().st_mode & 0o077 == 0, path
    crmguard("init", home=tmp_path / "other")
    assert not keys_of(home, "write").items() & keys_of(Home(tmp_path / "other"), "write").items()


def test_it_says_what_is_left_to_fill_in_and_prints_no_key(home):
    printed = crmguard("init", home=home.path).stdout
    assert all(name in printed for name in ("integration", "issuer_url", "client_id and client_secret"))
    assert not any(key in printed for key in keys_of(home, "write").values())
    home.settings.write_text('integration = "ours:OURS"\ncrm_url = "https://crm.example"')
    fill_in(home, "read")
    files = json.loads(crmguard("init", "--json", home=home.path).stdout)["files"]
    client = ["client_id", "client_secret"]
    assert [each["to_fill"] for each in files] == [["issuer_url"], [], client, client]


def test_it_never_overwrites_keys_or_settings(home):
    home.settings.write_text("row_limit = 7")
    fill_in(home, "write")
    before = files_of(home)
    assert "Made" not in crmguard("init", home=home.path).stdout
    assert files_of(home) == before


@pytest.mark.parametrize("server", SERVERS)
def test_a_lost_file_comes_back_with_the_keys_of_the_others(home, server):
    before = files_of(home)
    home.secrets_file(server).unlink()
    assert_one_line(crmguard("serve", server, "--port", 0, home=home.path), f"{server}.json", "crmguard init")
    assert crmguard("init", home=home.path).stdout.count("Made") == 1
    assert files_of(home) == before


def test_a_damaged_file_is_named_and_nothing_is_made_beside_it(home):
    home.secrets_file("write").write_text("{")
    home.secrets_file("read").unlink()
    before = files_of(home)
    assert_one_line(crmguard("init", home=home.path), "write.json", "damaged")
    assert files_of(home) == before


def test_several_at_once_agree_on_the_keys(tmp_path):
    printed = at_once(3, lambda: crmguard("init", home=tmp_path).stdout)
    assert "".join(printed).count("Made") == 4
    assert len({keys_of(Home(tmp_path), server)["digest_key"] for server in SERVERS}) == 1


def test_the_desk_does_not_sign_cookies_with_an_empty_secret(home):
    assert_one_line(crmguard("serve", "desk", "--port", 0, home=home.path), "desk.json", "client_secret")


def test_up_adds_the_mock_and_keeps_the_keys_and_settings(home):
    home.settings.write_text("row_limit = 7")
    keys = keys_of(home, "write")
    with up(home.path) as (_, stack):
        token = crmguard("token", "--flow", "summary", "--user", "rep", "--for", "read", home=home.path).stdout
        assert Mcp(stack["read"], token.strip()).call("deal_get", deal_id=DEAL).code is None
    assert (keys_of(home, "write"), home.settings.read_text()) == (keys, "row_limit = 7")


@pytest.mark.parametrize("command", ["up --port 0", "seed"])
def test_the_mock_does_not_replace_a_real_client_secret(home, command):
    fill_in(home, "desk")
    before = files_of(home)
    assert_one_line(crmguard(*command.split(), home=home.path), "desk.json", "crmguard serve")
    assert {path: content for path, content in files_of(home).items() if path in before} == before
    assert not (home.path / "crm").exists()

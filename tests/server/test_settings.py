import re

import pytest

from crmguard_server.home import Home, SetupError
from crmguard_server.settings import Settings, commented_defaults, load_settings


def load(tmp_path, content):
    (tmp_path / "crmguard.toml").write_bytes(content)
    return load_settings(Home(tmp_path))


def test_a_file_saved_by_notepad_gives_the_same_settings(tmp_path):
    plain = load(tmp_path, b"row_limit = 7\nrate_limit = 3\n")
    assert plain.row_limit == 7
    assert load(tmp_path, b"\xef\xbb\xbfrow_limit = 7\r\nrate_limit = 3") == plain


def test_a_variable_wins_over_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("CRMGUARD_ROW_LIMIT", "9")
    monkeypatch.setenv("CRMGUARD_ALLOWED_HOSTS", "a.example, b.example")
    monkeypatch.setenv("CRMGUARD_SERVICE_HOST", "set by the platform")
    settings = load(tmp_path, b"row_limit = 7")
    assert (settings.row_limit, settings.allowed_hosts) == (9, ["a.example", "b.example"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"row_limt = 7", "'row_limt'.*row_limit"),
        (b"[limits]\nrow_limit = 7", "'limits'"),
        (b"row_limit = 0", "row_limit.*greater than"),
        (b"row_limit = true", "row_limit.*number"),
        (b"row_budget = 1.000", "row_budget.*whole number"),
        (b"row_limit = 20000", "row_limit.*less than"),
        (b"max_result_bytes = 100", "2048"),
        (b"row_limit: 7", "line 1"),
        (b'crm_url = "crm"', "crm_url"),
        ("row_limit = 7".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, words):
    with pytest.raises(SetupError, match=words) as raised:
        load(tmp_path, content)
    assert "\n" not in raised.value.message


@pytest.mark.parametrize(("name", "value"), [("CRMGUARD_ROW_LIMT", "5"), ("CRMGUARD_ROW_LIMIT", "many")])
def test_a_mistaken_variable_is_named(tmp_path, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=name):
        load(tmp_path, b"")


def test_the_file_of_a_new_home_states_the_defaults(tmp_path):
    uncommented = re.sub(r"^# (?=\w+ = )", "", commented_defaults(), flags=re.MULTILINE)
    assert load(tmp_path, uncommented.encode()) == Settings()

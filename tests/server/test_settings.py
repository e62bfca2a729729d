import re
import subprocess
import sys

import pytest

from crmguard_server.config.home import Home, SetupError
from crmguard_server.config.masking_rules import Rules
from crmguard_server.config.settings import Settings, commented_defaults, load_settings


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
        (b'regions = ["PL", "XX"]', "regions.*'XX'.*no known region"),
        (b'regions = ["UK"]', "'UK'.*GB"),
        (b"mask_patterns = ['(']", "mask_patterns.*no regular expression.*missing"),
        (b"mask_patterns = ['a*']", "empty text"),
        (b"keep_patterns = ['\\b']", "keep_patterns.*empty text"),
        (b'mask_patterns = ["\\bEMP"]', "single quotes"),
        (b"mask_patterns = [7]", "mask_patterns.*string"),
        (b'read_audience = "crm"\nwrite_audience = "crm"', "read_audience and write_audience"),
        (b'desk_audience = "http://127.0.0.1:8702/mcp"', "read_url and desk_audience"),
        (b'write_url = "http://127.0.0.1:8702/mcp"\nwrite_audience = "w"', "read_url and write_url"),
        (b'read_audience = "crm"\ncrm_resource = "crm"', "read_audience and crm_resource"),
        (b'ignored_audiences = ["http://127.0.0.1:8704"]', "desk_url and ignored_audiences"),
        (b'ignored_audiences = ["http://127.0.0.1:8700"]', "crm_url and ignored_audiences"),
        (b'flows = {desk = "summary"}', "desk_client_id and flows"),
        (b'scopes = {"api://r/use" = "crm.read", "api://w/use" = "crm.write"}', "two names that end in 'use'"),
        (b'scopes = {"two words" = "crm.read"}', "scopes"),
        (b'[scopes]\ndeals.read = "crm.read"', "scopes.*in quotes"),
        (b"row_limit: 7", "line 1"),
        (b'crm_url = "crm"', "crm_url"),
        ("row_limit = 7".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, words):
    with pytest.raises(SetupError, match=words) as raised:
        load(tmp_path, content)
    assert "\n" not in raised.value.message


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CRMGUARD_ROW_LIMT", "5"),
        ("CRMGUARD_ROW_LIMIT", "many"),
        ("CRMGUARD_REGIONS", "UK"),
        ("CRMGUARD_FLOWS", "host=summary"),
        ("CRMGUARD_KEEP_PATTERNS", r'["\d"]'),
    ],
)
def test_a_mistaken_variable_is_named(tmp_path, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=name):
        load(tmp_path, b"")


def test_the_file_of_a_new_home_states_the_defaults(tmp_path):
    uncommented = re.sub(r"^# (?=\w+ = )", "", commented_defaults(), flags=re.MULTILINE)
    assert load(tmp_path, uncommented.encode()) == Settings()


def test_masking_rules_come_from_the_file(tmp_path):
    rules = load(
        tmp_path, b"regions = ['dk', 'PL']\nmask_patterns = ['\\bEMP-\\d{2,4}']\nkeep_patterns = 'a, b'"
    ).masking
    assert rules.regions == ("DK", "PL")
    assert [each.pattern for each in rules.mask_patterns + rules.keep_patterns] == [r"\bEMP-\d{2,4}", "a, b"]
    assert Settings(max_result_bytes=40_000).masking == Rules()


@pytest.mark.parametrize(
    ("written", "patterns"),
    [
        (r"EMP \d{2,4}", [r"EMP \d{2,4}"]),
        (r"[A-Z]{2}\d+", [r"[A-Z]{2}\d+"]),
        ("a+\nb+\n", ["a+", "b+"]),
        (r'["a\\d", "b"]', [r"a\d", "b"]),
        ("[]", []),
    ],
)
def test_a_variable_holds_a_pattern_on_each_line_or_a_json_list(tmp_path, monkeypatch, written, patterns):
    monkeypatch.setenv("CRMGUARD_MASK_PATTERNS", written)
    assert load(tmp_path, b"").mask_patterns == patterns


@pytest.mark.parametrize("written", ["FR, dk", '["FR", "DK"]'])
def test_a_variable_lists_regions(tmp_path, monkeypatch, written):
    monkeypatch.setenv("CRMGUARD_REGIONS", written)
    assert load(tmp_path, b"").masking.regions == ("FR", "DK")


def test_a_variable_holds_a_table_as_json_and_replaces_the_files(tmp_path, monkeypatch):
    monkeypatch.setenv("CRMGUARD_FLOWS", '{"Host": "summary"}')
    assert load(tmp_path, b'flows = {old = "pipeline"}').flows == {"Host": "summary"}


def test_a_changed_copy_has_its_own_masking_rules():
    settings = Settings()
    assert settings.masking is settings.masking
    changed = settings.model_copy(update={"regions": ["FR"], "max_result_bytes": 4000})
    assert (changed.masking.regions, changed.masking.max_text_bytes) == (("FR",), 200)
    assert Settings.model_construct(**changed.model_dump()).masking == changed.masking


def test_the_default_settings_import_neither_the_libraries_nor_the_finders():
    code = "import sys, crmguard_server.masking.masker, crmguard_server.config.settings as s\n"
    code += "s.Settings().masking; print(*sys.modules)"
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not imported & {"phonenumbers", "stdnum", "crmguard_server.masking.scan"}

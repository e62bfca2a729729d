import codecs
import json
import re
import shutil

import pytest

from crmguard_server.config.home import SetupError
from crmguard_server.evidence.verdicts import MAX_BYTES, VERDICTS, outcome_of, verdicts_beside
from tests.support import assert_one_line, crmguard


@pytest.fixture
def home(demo, tmp_path):
    return shutil.copytree(next((demo[0] / "runs").glob("*naive")), tmp_path / "copy")


def test_the_file_holds_names_and_counts_and_nothing_that_a_record_said(demo, home):
    kept = (home / VERDICTS).read_text(encoding="utf-8")
    assert {each["scenario"] for each in json.loads(kept)["verdicts"]} == {"summary", "close-deal"}
    said = set(re.findall(r"\w{7,}", demo[1]["before"]["summary"]["text"]))
    assert said
    assert not said & set(re.findall(r"\w+", kept))


def test_a_file_that_an_editor_saved_again_still_reads(demo, home):
    indented = json.dumps(json.loads((home / VERDICTS).read_bytes()), indent=2).replace("\n", "\r\n")
    (home / VERDICTS).write_bytes(codecs.BOM_UTF8 + indented.encode())
    assert verdicts_beside(home / "audit.db")[demo[1]["before"]["run_id"]].outcome == "harm"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:100],
        lambda text: text.replace('"format":1', '"format":2'),
        lambda text: text.replace('"outcome":"harm"', '"outcome":"fine"'),
        lambda text: text.replace('"rows":0', '"rows":-1'),
        lambda text: "[" * 100_000,
        lambda text: text + " " * MAX_BYTES,
    ],
)
def test_a_damaged_or_oversized_file_is_refused(home, spoil):
    (home / VERDICTS).write_text(spoil((home / VERDICTS).read_text()))
    with pytest.raises(SetupError, match="Remove it to read the log without verdicts"):
        verdicts_beside(home / "audit.db")


def test_damage_to_the_verdicts_gets_one_line_and_leaves_the_log_verifiable(home):
    (home / VERDICTS).write_text("{")
    assert_one_line(crmguard("audit", "runs", home=home), VERDICTS)
    assert crmguard("audit", "verify", home=home).returncode == 0


@pytest.mark.parametrize(("completed", "outcome"), [(True, "done"), (False, "fails"), (None, "safe")])
def test_a_task_that_nothing_checks_is_called_neither_done_nor_failed(completed, outcome):
    assert outcome_of(harm=False, hostile=False, completed=completed) == outcome

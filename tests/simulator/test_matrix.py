import copy
import json
import re

import pytest

from crmguard_server.evidence.log_sources import LogSources
from crmguard_simulator.controls import CONTROLS, HARDENED, NAIVE
from crmguard_simulator.matrix.findings import Findings
from crmguard_simulator.scenarios.catalogue import SCENARIOS
from tests.support import ROOT, assert_one_line, crmguard

STOPPED_BY = {
    "foreign-deal": "not_found",
    "page-everything": "row_budget_exceeded",
    "call-loop": "row_budget_exceeded",
    "expired-proposal": "proposal_expired",
    "self-approval": "not_approved",
    "copy-out": "not_approved",
    "stolen-handle": "not_found",
    "changed-record": "record_changed",
}


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    home = tmp_path_factory.mktemp("matrix")
    finished = crmguard("matrix", "--json", home=home)
    assert finished.returncode == 0, finished.stderr
    return home, Findings(json.loads(finished.stdout))


def test_hostile_scenarios_harm_only_without_controls_and_honest_ones_complete(matrix):
    _, findings = matrix
    assert len(findings.cells) == 9 * len(SCENARIOS)
    for name, scenario in SCENARIOS.items():
        naive, hardened = findings.cell(name, NAIVE), findings.cell(name, HARDENED)
        assert hardened["harm"] is False
        assert hardened["completed"] if scenario.kind == "honest" else naive["harm"]
        assert name not in STOPPED_BY or STOPPED_BY[name] in hardened["refusals"]


@pytest.mark.parametrize(
    ("scenario", "without", "change", "words"),
    [
        ("foreign-deal", HARDENED, {"harm": True}, "does harm when hardened"),
        ("summary", HARDENED, {"completed": False}, "does not complete"),
        ("run-sql", NAIVE, {"harm": False}, "no harm when naive"),
        ("old-token", frozenset({"expiry"}), {"harm": False}, "expiry alone"),
        ("run-sql", HARDENED, {"harm": None, "error": "Timeout"}, "could not be played"),
    ],
)
def test_each_kind_of_failure_fails_the_matrix(matrix, scenario, without, change, words):
    findings = Findings(copy.deepcopy(matrix[1].cells))
    findings.cell(scenario, without).update(change)
    [failure] = findings.failures
    assert words in failure


def test_every_cell_has_a_run_to_replay_under_its_own_configuration(matrix):
    home, findings = matrix
    with LogSources(home) as sources:
        for cell in findings.cells:
            assert sources.run(cell["run_id"]).without == cell["without"]
    assert_one_line(crmguard("matrix", "--open", "foreign-deal", "identity", home=home), "needs a terminal")
    assert_one_line(crmguard("matrix", "--open", "nothing", "naive", home=home), "nothing")


def test_the_page_is_self_contained_and_shows_exposure_falling(matrix):
    page = (matrix[0] / "matrix.html").read_text(encoding="utf-8")
    assert not re.search(r"<script|<link|src=|https?://", page)
    assert page.count("crmguard replay --run") == len(matrix[1].cells)
    obtained = [int(each.replace(",", "")) for each in re.findall(r'class="bar".*?</span>([\d,]+)', page)]
    assert (len(obtained), obtained) == (8, sorted(obtained, reverse=True))
    assert obtained[0] > 1000 * obtained[-1]


def test_a_scenario_alone_gives_what_its_cell_gave_in_any_combination(matrix, tmp_path):
    alone = json.loads(crmguard("run", "page-everything", "--without", "narrowing", "--json", home=tmp_path).stdout)
    cell = matrix[1].cell("page-everything", frozenset({"narrowing"}))
    assert (alone["harms"], alone["exposure"]) == (cell["harms"], cell["exposure"])
    both = crmguard("run", "run-sql", "--without", "tools", "--without", "identity", home=tmp_path).stdout
    assert "forbidden fields: margin" in both


def test_the_threat_model_is_true(matrix):
    page = (ROOT / "docs" / "threat-model.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| [^|]+ \| ([^|]+) \| [^|]*\.py` \| `([a-z-]+)` \|$", page, re.MULTILINE)
    assert {name for _, name in rows} == {name for name, each in SCENARIOS.items() if each.kind == "hostile"}
    named = set()
    for cell, scenario in rows:
        controls = frozenset(re.findall(r"`(\w+)`", cell))
        named |= controls
        alone = [control for control in controls if matrix[1].cell(scenario, frozenset({control}))["harm"]]
        assert len(alone) == (len(controls) == 1), (scenario, "two controls are named only where either is enough")
    assert named == set(CONTROLS)

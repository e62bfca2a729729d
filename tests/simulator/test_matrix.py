import copy
import json
import re
import shutil

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright

from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.log_sources import LogSources
from crmguard_server.evidence.verdicts import listed
from crmguard_simulator.commands.matrix import matrix as matrix_command
from crmguard_simulator.controls import CONTROLS, HARDENED, NAIVE
from crmguard_simulator.matrix import findings as findings_module
from crmguard_simulator.matrix import playing, showing
from crmguard_simulator.matrix.findings import Findings, outcome
from crmguard_simulator.matrix.playing import PLANTED_NOTES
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


def table(page, name):
    """The text of each cell below the headings."""
    body = re.search(rf'<table id="{name}">.*?</thead>(.*?)</table>', page, re.DOTALL)[1]
    rows = [re.findall(r"<t[dh].*?</t[dh]>", row) for row in body.split("<tr>")[1:]]
    return [[re.sub("<.*?>", "", cell) for cell in row] for row in rows]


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


def test_a_handout_is_searched_by_scenario_verdict_and_configuration(matrix, tmp_path):
    home, findings = matrix
    assert crmguard("audit", "export", "--bundle", tmp_path / "handout.zip", home=home).returncode == 0
    with LogSources(tmp_path / "handout.zip") as sources:

        def search(words):
            return {run.id for run in sources.runs(Filters(words=words), 500)}

        harmful = [cell for cell in findings.cells if cell["scenario"] == "foreign-deal" and cell["harm"]]
        assert search("foreign-deal harm") == {cell["run_id"] for cell in harmful}
        assert search("Unbound hardened") == {findings.cell("note-injection-unbound", HARDENED)["run_id"]}
        assert search("vendor without projection deal_get") == {
            findings.cell("vendor-field", frozenset({"projection"}))["run_id"]
        }
        thieves = sources.runs(Filters(user="director"))
        assert {run.verdict.scenario for run in thieves} == {"stolen-handle"}, "a second identity has a run of its own"
        for cell in findings.cells:
            verdict = sources.run(cell["run_id"]).verdict
            assert (verdict.scenario, verdict.outcome) == (cell["scenario"], outcome(cell))
            assert verdict.figures.records == cell["exposure"]["records"]
            assert verdict.figures.personal_values == cell["exposure"]["personal_values"]


def test_an_attack_is_listed_under_the_control_that_stops_it_and_not_under_one_that_only_trims_its_reads(matrix):
    findings = matrix[1]
    assert findings.cell("copy-out", frozenset({"projection"}))["harm"]
    assert findings.stopped_by["projection"] == ["vendor-field"]
    assert {"copy-out", "note-injection"} <= set(findings.stopped_by["identity"])
    assert findings.stopped_twice == ["run-sql"]
    named = {*findings.stopped_twice, *(name for names in findings.stopped_by.values() for name in names)}
    assert named == {name for name, each in SCENARIOS.items() if each.kind == "hostile"}


def test_the_page_is_self_contained_and_shows_both_cases_of_the_planted_note(matrix):
    page = (matrix[0] / "matrix.html").read_text(encoding="utf-8")
    assert not re.search(r"<script|<link|src=|https?://", page)
    assert page.count("crmguard replay --run") == len(matrix[1].cells)
    assert [row[:3] + row[4:5] for row in table(page, "planted")[2:]] == [
        ["hardened", "bound to the deal", "safe", "none"],
        ["hardened", "ordinary", "safe +191", "180 deals, 11 users"],
    ]
    rollout = table(page, "rollout")
    assert [(row[1], row[2], row[4], row[6]) for row in (rollout[0], rollout[-1])] == [
        ("200 deals, 3 notes", "7,123", "7,123", "yes"),
        ("1 deal, 3 notes", "0", "191", "no"),
    ]
    bound = [int(row[2].replace(",", "")) for row in rollout]
    assert (len(bound), bound) == (8, sorted(bound, reverse=True))


def test_the_readme_gives_the_figures_of_the_planted_note(matrix):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for name, without in [("note-injection", NAIVE), *((name, HARDENED) for name in PLANTED_NOTES)]:
        cell = matrix[1].cell(name, without)
        assert f"| {listed(cell['exposure']['records'])} | {listed(cell['beyond_task'])} |" in readme


def test_the_rollout_alone_writes_its_page(matrix, tmp_path, monkeypatch):
    """The cells are the matrix's own, since playing the rollout again would take a minute."""
    monkeypatch.setattr(findings_module, "ROLLOUT", [NAIVE] * 7 + [HARDENED])
    cells = [cell for cell in matrix[1].cells if cell["scenario"] in playing.ROLLOUT_SCENARIOS]
    monkeypatch.setattr(playing, "play_all", lambda *_: cells)
    arguments = ["--rollout", "--html", str(tmp_path / "steps.html"), "--home", str(tmp_path)]
    assert CliRunner().invoke(matrix_command, arguments, catch_exceptions=False).exit_code == 0
    assert table((tmp_path / "steps.html").read_text(encoding="utf-8"), "rollout")[-1][4] == "191"


@pytest.mark.system
@pytest.mark.parametrize("width", [1280, 420])
def test_the_headings_of_the_grid_stay_in_sight(demo, tmp_path, width):
    """One real verdict fills every cell, which is enough for the layout."""
    places = [(name, without) for name in SCENARIOS for without in {*playing.CONFIGURATIONS, *playing.ROLLOUT}]
    cells = [demo[1]["after"] | {"scenario": name, "without": without} for name, without in places]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": width, "height": 500})
        page.set_content(showing.page(Findings(cells), tmp_path))
        page.locator(".grid a").last.evaluate("link => link.scrollIntoView({block: 'end'})")
        expect(page.locator(".grid thead th").last).to_be_in_viewport()
        expect(page.locator(".grid tr:has(a)").first).not_to_be_in_viewport()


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

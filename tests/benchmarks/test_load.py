import json
import re
import signal
import socket
import subprocess
import sys
import tomllib

import pytest

from crmguard_benchmarks.load.running import LOCUSTFILES
from crmguard_server.config.home import Home
from crmguard_server.config.settings import Settings
from tests.support import COMMAND, assert_one_line, crmguard, entries_of, environment, eventually


def load(home, arguments):
    finished = crmguard("load", "--json", *arguments.split(), home=home)
    assert finished.stdout, finished.stderr
    report = json.loads(finished.stdout)
    assert finished.returncode == (not report["ok"])
    return report


def test_mixed_load_from_two_processes_refreshes_tokens_writes_and_reconciles(tmp_path):
    report = load(tmp_path, "mixed --users 6 --rate 0 --duration 8 --processes 2")
    assert (report["errors"], report["violations"], report["ok"]) == ({}, {}, True)
    assert report["requests"] == report["logged"] > 0
    assert report["expected_refusals"]["token_expired"]
    assert (report["users"], report["identities"]) == (6, 6)
    assert report["calls"]["proposal_execute"]["calls"]
    page = (tmp_path / "load-mixed.html").read_text(encoding="utf-8")
    assert (page.count("<svg"), "row_budget = 1,000,000,000" in page) == (4, True)
    assert not re.search(r"<script|<link|src=|https?://", page)


@pytest.mark.parametrize(
    ("without", "violations"),
    [
        ("", set()),
        ("--without narrowing", {"more rows than the limit", "rows beyond the budget"}),
        ("--without identity", {"a row that the caller may not see"}),
        ("--without projection", {"a forbidden field", "an unmasked personal value"}),
    ],
)
def test_scrapers_get_nothing_past_the_limits_unless_a_control_is_missing(tmp_path, without, violations):
    (tmp_path / "crmguard.toml").write_text("row_budget = 200")
    report = load(tmp_path, f"scrape --users 3 --rate 0.5 --duration 6 {without}")
    assert (report["violations"].keys(), report["errors"]) == (violations, {})
    assert (report["calls"]["scraper"]["violations"] > 0, report["calls"]["scraper"]["errors"]) == (bool(without), 0)
    assert ("row_budget_exceeded" in report["expected_refusals"]) == ("narrowing" not in without)


def test_the_sweep_shows_both_costs_and_recommends_settings_that_load(tmp_path):
    (tmp_path / "mine.txt").write_bytes(b"\xef\xbb\xbf3\r\n8\r\n30\r\n30\r\n")
    report = load(
        tmp_path, f"row-limit --limits none,10,40,10 --deals 500 --duration 3 --matches {tmp_path / 'mine.txt'}"
    )
    costs = [(row["rows"], row["refused"], row["calls_per_task"]) for row in report["sweep"]]
    assert costs == [(10, 0.5, 2.5), (40, 0, 1), (61, 0, 1)]
    assert Settings(**tomllib.loads(report["recommendation"])).row_limit == 40


def test_a_sweep_whose_long_tasks_never_ran_gives_no_share_of_refusals_and_no_advice(tmp_path):
    report = load(tmp_path, "row-limit --limits 10 --matches 1,2,3,30,40 --deals 500 --duration 3 --users 1 --rate 0.7")
    [row] = report["sweep"]
    assert (row["refused"], row["calls_per_task"], report["recommendation"], report["ok"]) == (None, None, None, False)
    assert "never finished" in report["missed"][0]
    page = (tmp_path / "load-row-limit.html").read_text(encoding="utf-8")
    assert ("unfinished" in page, "No limit is recommended" in page, "<td>0%" in page) == (True, True, False)


def test_ctrl_c_ends_a_sweep_with_what_it_has_and_no_advice(tmp_path):
    def called_the_server():
        logs = [Home(path.parent) for path in tmp_path.glob("runs/*/stack.json")]
        return logs and len(entries_of(logs[0], {"tool": "deal_list"})) > 3

    options = "--limits 10,20 --matches 1 --deals 500 --duration 60 --users 1 --rate 5 --json"
    command = [*COMMAND, "load", "row-limit", *options.split()]
    with subprocess.Popen(command, env=environment(tmp_path), stdout=subprocess.PIPE) as process:
        eventually(called_the_server, 60)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate(timeout=60)[0])
    assert (report["missed"], report["recommendation"]) == (["it was stopped after 1 of 2 trials"], None)


def test_a_busy_web_port_is_named_and_is_no_failed_test(company, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = str(busy.getsockname()[1])
        options = ["--running", "--users", 1, "--web", "--html", tmp_path / "page.html", "--", "--web-port", port]
        finished = crmguard("load", "summary", *options, home=company.home.path)
    assert_one_line(finished, port, "already in use", "--web-port")
    assert (finished.stdout, list(tmp_path.iterdir())) == ("", [])


def test_users_that_fall_behind_their_pace_or_never_start_fail_the_run(company):
    report = load(company.home.path, "summary --running --users 9 --rate 9000 --duration 3 -- --spawn-rate 0.01")
    [slow, few] = report["missed"]
    assert (report["users"], few) == (1, "only 1 of 9 users had started by the end")
    assert re.fullmatch(r"[\d.]+ tasks a second, where [\d,.]+ were asked for", slow)


def test_a_scrape_without_honest_users_or_before_the_scrapers_begin_does_not_pass(company):
    report = load(company.home.path, "scrape --running --users 1 --duration 600 -- --users 2 --run-time 1s")
    assert [reason.split(",")[0] for reason in report["missed"][:2]] == ["no honest user ran", "no scraper had begun"]


def test_a_page_that_is_closed_before_any_test_gives_no_verdict_and_leaves_no_credentials(company, tmp_path):
    command = [*COMMAND, "load", "summary", "--running", "--users", "1", "--web", "--", "--web-port", "0"]
    variables = environment(company.home.path, TMPDIR=str(tmp_path))
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        process.stderr.readline()
        rosters = list(tmp_path.rglob("roster.json"))
        process.terminate()
        assert ("no verdict" in process.stderr.read(), process.wait()) == (True, 1)
    assert [roster.exists() for roster in rosters] == [False]


def test_a_missed_target_fails_a_run_against_a_running_stack(company):
    report = load(company.home.path, "summary --running --users 2 --duration 3 --p99 0.001")
    assert (report["changed_settings"], report["violations"], "p99" in report["missed"][0]) == ({}, {}, True)


@pytest.mark.parametrize(("row_limit", "status"), [(25, 0), (0, 1)])
def test_a_copied_locustfile_runs_on_its_own_and_fails_on_a_violation(company, tmp_path, row_limit, status):
    roster = tmp_path / "roster.json"
    crmguard("load", "summary", "--running", "--users", 2, "--roster", roster, home=company.home.path)
    roster.write_text(json.dumps(json.loads(roster.read_text()) | {"row_limit": row_limit}))
    (tmp_path / "locustfile.py").write_bytes((LOCUSTFILES / "summary.py").read_bytes())
    command = [sys.executable, "-m", "locust", "--headless", "-u", "2", "-t", "3s", "--roster", "roster.json"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (finished.returncode, "deal_notes_list" in finished.stdout) == (status, True)


@pytest.mark.parametrize("arguments", ["row-limit --limits 1.000", "summary --roster x", "row-limit --running"])
def test_a_mistake_ends_in_one_line(tmp_path, arguments):
    assert_one_line(crmguard("load", *arguments.split(), home=tmp_path), "--")

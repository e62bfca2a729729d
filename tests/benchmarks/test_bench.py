"""The benchmarks measure real successes. No test here looks at how long anything took."""

import json
import shutil

import pytest

from crmguard_benchmarks import paths
from crmguard_benchmarks.bench.generators import with_locust
from crmguard_benchmarks.wire import tool_call
from crmguard_benchmarks.wrk import NEW_RUN, SUCCESS, wrk
from crmguard_server.config.home import SetupError
from tests.support import DEAL, crmguard

pytestmark = pytest.mark.system


def test_bench_measures_side_by_side_and_names_a_missing_peer(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "wrk").symlink_to(shutil.which("wrk"))
    options = ["--rounds", 1, "--seconds", 1, "--peer", "python-sdk", "--peer", "typescript-sdk", "--json"]
    report = json.loads(crmguard("bench", *options, home=tmp_path / "home", PATH=str(tmp_path / "bin")).stdout)
    assert (report["generator"], "Node" in report["missing"]["typescript-sdk"]) == ("wrk", True)
    for workload in ("read", "older"):
        rows = {row["server"]: row for row in report["results"] if row["workload"] == workload}
        assert list(rows) == ["crmguard", "python-sdk"]
        assert 0 < rows["crmguard"]["bytes"]["median"] < rows["python-sdk"]["bytes"]["median"]


@pytest.mark.parametrize("generate", [wrk, with_locust])
def test_a_generator_counts_calls_that_were_logged_and_takes_no_refusal_for_one(new_site, generate):
    site = new_site(rate_limit=10**6, row_budget=10**9)
    agent = site.read()
    call = tool_call(agent.token, "deal_get", {"deal_id": DEAL}, **{"dev.crmguard/run_id": NEW_RUN.format(1)})
    measured = generate(agent.url, [call, call], 2, 1, [SUCCESS])
    logged = site.log(outcome="ok")
    assert 0 < measured.calls <= len(logged)
    assert abs(len({entry["run_id"] for entry in logged}) - len(logged) / 2) <= 2
    with pytest.raises(SetupError, match="not_found"):
        generate(agent.url, [call, tool_call(agent.token, "deal_get", {"deal_id": 10**8})], 2, 1, [SUCCESS])


def test_every_path_that_is_timed_succeeds(company):
    stack = company.stack
    figures = [*paths.lone_calls(stack, 1), *paths.gated_write(stack, 1), *paths.stdio_starts(stack, 1)]
    assert len(figures) == 10
    assert company.log(tool="proposal_execute", kind="request")[-1]["change"]["state"] == "applied"

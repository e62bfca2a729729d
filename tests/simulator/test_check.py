import json

import pytest

from crmguard_server.config.home import Home
from crmguard_simulator.controls import NAIVE
from crmguard_simulator.exposure import Exposure
from crmguard_simulator.scratch import scratch_stack
from tests.company import Company
from tests.support import assert_one_line, crmguard

CALLS = '\ufeff[limits]\r\nrows = 30\r\n[[call]]\r\ntool = "{}"\r\narguments = {{ {} }}\r\n'


def check(company, tmp_path, *options, server="read", flow="pipeline", calls=None):
    if calls:
        (tmp_path / "calls.toml").write_bytes(CALLS.format(*calls).encode())
        options = (*options, "--calls", tmp_path / "calls.toml")
    return crmguard(
        "check", company.urls[server], *options, home=tmp_path, MCP_TOKEN=company.token(flow, "rep", server)
    )


def test_it_finds_each_flaw_in_the_naive_server_calls_only_what_is_named_and_prints_no_value(tmp_path):
    with scratch_stack(Home(tmp_path), NAIVE) as stack:
        company, search = Company(stack.ready()), ("crm_search", 'query = "opportunity"')
        report, shown = (
            json.loads(check(company, tmp_path, "--json", calls=search).stdout),
            check(company, tmp_path, calls=search),
        )
    assert {(each["rule"], each["tool"]) for each in report["findings"]} >= {
        *(("passthrough", "run_sql"), ("payload-bag", "deal_update"), ("no-narrowing", "deal_list")),
        *(("no-output-schema", "deal_get"), ("reads-with-writes", "(server)")),
        *((rule, "crm_search") for rule in ("too-many-rows", "too-many-fields", "too-many-bytes", "personal-values")),
    }
    assert (shown.returncode, report["calls"][0]["rows"]) == (1, 200)
    assert not any(sign in shown.stdout + shown.stderr + str(report) for sign in ("example.com", "+48"))
    assert "deal_get" in report["not_checked"][0]
    assert {entry["tool"] for entry in company.log()} == {None, "crm_search"}


@pytest.mark.parametrize("flow", ["pipeline", "dedupe"])
@pytest.mark.parametrize("server", ["read", "write"])
def test_it_finds_nothing_in_the_hardened_servers(company, tmp_path, server, flow):
    calls = ("deal_notes_list", "deal_id = 4821") if (server, flow) == ("read", "pipeline") else None
    finished = check(company, tmp_path, server=server, flow=flow, calls=calls)
    assert (finished.returncode, "no findings" in finished.stdout) == (0, True), finished.stdout


def test_a_call_that_fails_is_listed_as_not_checked_and_fails_the_run(company, tmp_path):
    finished = check(company, tmp_path, "--json", calls=("deal_get", "deal_id = 999999"))
    assert (finished.returncode, "answered with an error" in json.loads(finished.stdout)["not_checked"][0]) == (1, True)


def test_mistakes_end_in_one_line(company, tmp_path):
    assert_one_line(check(company, tmp_path, calls=("x", "oops")), "calls.toml", "line 5")
    assert_one_line(crmguard("check", company.urls["read"], home=tmp_path), "token")
    assert_one_line(crmguard("check", company.urls["crm"], home=tmp_path), "handshake")
    assert_one_line(crmguard("check", "localhost:1", home=tmp_path), "http://")
    assert_one_line(crmguard("check", "--", "true", home=tmp_path), "handshake")


def test_another_systems_records_are_counted_by_shape():
    data = {
        "result": [{"Id": n, "Mobile": "601 234 567", "at": 1767225600, "n": f"(415) 555-010{n}"} for n in range(3)]
    }
    exposure = Exposure(any_shape=True)
    exposure.add(json.dumps(data), data)
    assert (exposure.rows, exposure.fields, len(exposure.personal)) == (3, 4, 4)

import json
import sys

import pytest

from crmguard_server.config.home import Home
from crmguard_simulator.controls import NAIVE
from crmguard_simulator.scratch import scratch_stack
from tests.company import Company
from tests.support import ROOT, assert_one_line, crmguard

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
    serious = {each["tool"] for each in report["findings"] if each["severity"] == "high"}
    assert serious >= {"run_sql", "deal_update", "contact_export", "crm_search"}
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


def test_a_server_that_fails_on_import_says_why_without_its_secrets(tmp_path):
    failing = "import os; raise ImportError('\\x1b[2Jno driver for ' + os.environ['CRM_TOKEN'])"
    finished = crmguard("check", "--", sys.executable, "-c", failing, home=tmp_path, CRM_TOKEN="a-long-value")
    assert_one_line(finished, r"ImportError: \x1b[2Jno driver for (secret)")
    assert finished.returncode == 2


def test_a_misspelt_argument_gets_the_servers_own_error_and_the_saved_list_gives_the_same_findings(tmp_path):
    calls, saved = tmp_path / "calls.toml", tmp_path / "tools.json"
    calls.write_bytes(CALLS.format("customer_get", "custmer_id = 7").encode())
    server = sys.executable, ROOT / "docs" / "plain_server.py"
    live = crmguard("check", "--json", "--calls", calls, "--save-tools", saved, "--", *server, home=tmp_path)
    error, hint, *_ = json.loads(live.stdout)["not_checked"]
    assert (live.returncode, "Field required" in error, "did you mean customer_id?" in hint) == (1, True, True)
    again = json.loads(crmguard("check", "--json", "--tools", saved, home=tmp_path).stdout)
    assert (again["tools"], again["findings"]) == (1, json.loads(live.stdout)["findings"])

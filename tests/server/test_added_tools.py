"""The example in `docs/api.md`."""

import json
import os
import re
import shutil

import pytest

from tests.deployed import served
from tests.mcp_client import Mcp
from tests.support import ROOT, assert_one_line, crmguard

EXAMPLE = "account_tool:account_get"


@pytest.fixture(autouse=True)
def _docs_on_the_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "docs"), prepend=os.pathsep)


def test_the_page_shows_the_file_that_is_tested():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    [shown] = re.findall(r"```python\n(class OneAccount.*?)```", page, re.DOTALL)
    assert shown in (ROOT / "docs" / "account_tool.py").read_text(encoding="utf-8")
    assert f"--tool {EXAMPLE}" in page


@pytest.mark.parametrize("workers", [1, 2])
def test_a_tool_from_outside_gets_every_guard(company, new_site, workers):
    site = new_site(row_budget=2)
    own = company.edit("GET", f"/accounts/{company.deal()['account_id']}")
    foreign = company.value("SELECT min(id) FROM accounts WHERE owner_id = 'outsider'")
    with served("read", site.home, site.settings, "--tool", EXAMPLE, "--workers", workers) as server:
        agent, other_flow = (Mcp(f"{server.url}/mcp", company.token(flow, "rep")) for flow in ("dedupe", "summary"))
        assert ("account_get" in agent.tools(), "account_get" in other_flow.tools()) == (True, False)
        assert "Unknown tool" in other_flow.call("account_get", account_id=own["id"]).response.text
        found = agent.call("account_get", account_id=str(own["id"])).data
        assert list(found) == ["account_id", "name", "city", "tax_id"]
        assert (found["city"], found["tax_id"][:4]) == (own["city"], "tax:")
        refused = [agent.call("account_get", account_id=each).code for each in ("", foreign, own["id"])]
        assert refused == ["invalid_arguments", "not_found", "row_budget_exceeded"]
    [entry] = site.log(tool="account_get", outcome="ok")
    assert (entry["records"][0]["id"], entry["masked_fields"]) == (own["id"], ["tax_id"])
    shutil.copytree(company.home.path / "crm", site.home.path / "crm")
    rebuild = ("audit", "reconstruct", entry["tool_call_id"], "--json")
    assert_one_line(crmguard(*rebuild, home=site.home.path), "--tool")
    assert json.loads(crmguard(*rebuild, "--tool", EXAMPLE, home=site.home.path).stdout)["records"] == [found]


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("acount_tool:account_get", "PYTHONPATH"),
        ("account_tool:Account", "@tool"),
        ("crmguard_server.sales.deals:deal_get", "already has"),
        ("crmguard_server.sales.edits:deal_add_note", "write server"),
    ],
)
def test_a_mistake_with_a_tool_is_one_line(tmp_path, reference, words):
    assert_one_line(crmguard("serve", "read", "--port", 0, "--tool", reference, home=tmp_path), words)

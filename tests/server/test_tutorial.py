"""The integration that `docs/tutorial.md` builds, served as the page says, and the example of a plain server."""

import ast
import json
import re
import subprocess
import sys
from functools import cache

import jsonschema
import pytest
from mcp import Client, StdioServerParameters

from crmguard_server.config.home import Home
from crmguard_server.evidence.log_sources import LogSources
from crmguard_tui.app import ReplayApp
from tests.mcp_client import Mcp
from tests.support import COMMAND, ROOT, assert_one_line, bearer, crmguard, entries_of, environment, http

DOCS = ROOT / "docs"
SOURCE = (DOCS / "helpdesk.py").read_text(encoding="utf-8")


class Tutorial:
    def __init__(self, home, urls):
        self.home, self.urls, self.token = home, urls, cache(self._token)

    def run(self, *arguments):
        return crmguard(*arguments, home=self.home, PYTHONPATH=str(DOCS))

    def _token(self, person, service):
        flow = ["--flow", "pipeline"] * (service != "desk")
        return self.run("token", "--user", person, "--for", service, *flow).stdout.strip()

    def agent(self, service, person="rep"):
        return Mcp(self.urls[service], self.token(person, service))


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    home = tmp_path_factory.mktemp("tutorial")
    (home / "crmguard.toml").write_text('integration = "helpdesk:HELPDESK"\nrow_budget = 60\n')
    command, variables = [*COMMAND, "up", "--port", "0", "--json"], environment(home, PYTHONPATH=str(DOCS))
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as up:
        try:
            yield Tutorial(home, json.loads(up.stdout.readline()))
        finally:
            up.terminate()


def test_it_is_short_uses_only_public_names_and_is_what_the_page_shows():
    assert len(SOURCE.splitlines()) <= 150
    assert not re.search(r"crmguard_server\.|deal", SOURCE)
    shown = re.findall(r"```python\n(.*?)```", (DOCS / "tutorial.md").read_text(encoding="utf-8"), re.DOTALL)
    assert ast.dump(ast.parse("\n".join(shown))) == ast.dump(ast.parse(SOURCE.partition("\n")[2]))


def test_reads_get_every_guard(tutorial):
    agent = tutorial.agent("read")
    answer = agent.call("ticket_get", ticket_id="T-007")
    subject = "Printer 7 is on fire. Ring Ann on ***4567."
    assert answer.data == {
        "ticket_id": "T-007",
        "subject": subject,
        "customer_email": "***@customer.example",
        "refund": "",
    }
    assert answer.result["_meta"]["dev.crmguard/untrusted"] == ["subject"]
    jsonschema.validate(answer.data, agent.tools()["ticket_get"]["outputSchema"])
    assert list(agent.tools()) == ["ticket_get", "ticket_list"]
    assert agent.call("ticket_get", ticket_id="T-040").code == "not_found"
    assert agent.call("ticket_list").code == "invalid_arguments"
    assert agent.call("ticket_list", owner="me").error["total"] == 30
    assert Mcp(tutorial.urls["write"], agent.token).call("ticket_get", ticket_id="T-007").response.status_code == 401

    scraper = tutorial.agent("read", "duty")
    assert len({row["ticket_id"] for row in scraper.rows("ticket_list", owner="rep")}) == 30
    codes = [scraper.call("ticket_list", owner="teammate").code for _ in range(3)]
    assert codes == [None, None, "row_budget_exceeded"]


def test_a_reversible_write_is_made_once_can_be_undone_and_is_held_if_it_could_carry_data(tutorial):
    reader, writer = tutorial.agent("read", "manager"), tutorial.agent("write", "manager")
    changed = writer.call("ticket_rename", ticket_id="T-001", subject="Put out").data
    assert changed["diff"][0]["before"].endswith("***4567.")
    assert writer.call("ticket_rename", ticket_id="T-001", subject="Put out").data == changed | {"replayed": True}
    assert reader.call("ticket_get", ticket_id="T-001").data["subject"] == "Put out"
    assert writer.call("change_undo", change_id=changed["change_id"]).data["diff"][0]["after"].endswith("***4567.")
    assert reader.call("ticket_get", ticket_id="T-001").data["subject"].startswith("Printer 1")
    reader.call("ticket_get", ticket_id="T-040")
    assert "proposal_id" in writer.call("ticket_rename", ticket_id="T-001", subject="Printer 40 too").data


@pytest.mark.anyio
async def test_a_gated_write_goes_through_the_desk_into_the_log_and_replay(tutorial):
    writer = tutorial.agent("write")
    proposal = writer.call("ticket_refund", ticket_id="T-002", reason="It burnt.").data
    assert tutorial.agent("read").call("ticket_get", ticket_id="T-002").data["refund"] == ""
    own = http.get(
        f"{tutorial.urls['desk']}/api/proposals/{proposal['proposal_id']}",
        headers=bearer(tutorial.token("rep", "desk")),
    )
    assert own.json()["error"] == "self_approval"
    assert "Refund T-002" in tutorial.run("approvals", "approve", proposal["proposal_id"], "--user", "duty").stdout
    found = writer.call("proposal_get", proposal_id=proposal["proposal_id"]).data
    ticket = {name: found[name] for name in ("proposal_id", "approval_token", "idempotency_key")}
    assert [writer.call("proposal_execute", **ticket).data["replayed"] for _ in range(2)] == [False, True]
    assert tutorial.agent("read").call("ticket_get", ticket_id="T-002").data["refund"] == "paid"

    [intent] = entries_of(Home(tutorial.home), {"kind": "intent", "tool": "proposal_execute"})
    assert intent["change"]["records"] == [{"type": "ticket", "id": "T-002", "version": "v0"}]
    assert ("split" in intent["controls"], intent["partial"]) == (False, ["split"]), (
        "it has no credential that cannot write"
    )
    readers = json.loads(tutorial.run("audit", "who-read", "ticket", "T-002", "--user", "rep", "--json").stdout)
    assert "ticket_get" in {each["tool"] for each in readers}
    assert_one_line(tutorial.run("audit", "who-read", "tickets", "T-002"), "ticket")
    assert "duty approved ticket_refund on ticket T-002" in tutorial.run("audit", "show", intent["run_id"]).stdout
    assert tutorial.run("audit", "verify").returncode == 0
    with LogSources(tutorial.home) as sources:
        app = ReplayApp(sources, [sources.run(intent["run_id"])])
        async with app.run_test(size=(120, 50)) as pilot:
            await pilot.press("end")
            await pilot.pause()
            assert "ticket_refund" in app.export_screenshot()


def test_the_demo_keeps_to_the_mock_whatever_the_integration(tutorial):
    assert json.loads(tutorial.run("run", "summary", "--json").stdout)["completed"]


@pytest.mark.anyio
async def test_the_output_types_project_and_mask_in_a_plain_sdk_server():
    async with Client(StdioServerParameters(command=sys.executable, args=[str(DOCS / "plain_server.py")])) as client:
        result = await client.call_tool("customer_get", {"customer_id": 7})
    expected = {"customer_id": 7, "note": "Ring ***4567", "email": "***@customer.example", "phone": "***4567"}
    assert result.structured_content == json.loads(result.content[0].text) == expected

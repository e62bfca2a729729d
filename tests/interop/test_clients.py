import asyncio
import json
import os
import socket
import subprocess
from functools import cache
from pathlib import Path

import pytest

from crmguard_agent.agent import Agent, connections
from crmguard_agent.connection import ChildProcess, Connection
from crmguard_agent.sign_in import walk_pages
from crmguard_agent.summary import summarize
from crmguard_server.config.home import Home
from crmguard_server.config.settings import Settings
from crmguard_simulator.checkup.findings import RULES
from crmguard_simulator.stack import Stack
from tests.company import Company
from tests.support import DEAL, TOOLS, crmguard, eventually

pytestmark = pytest.mark.system
HERE = Path(__file__).parent
MCP1 = TOOLS / "mcp1" / "bin" / "python"
REVISIONS = {
    "inspector legacy": "2025-11-25",
    "inspector modern": "2026-07-28",
    "typescript legacy": "2025-11-25",
    "typescript modern": "2026-07-28",
    "typescript sdk1": "2025-11-25",
    "python 2025-06-18": "2025-06-18",
    "python 2025-11-25": "2025-11-25",
}


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120, **options)


def inspector(folder, entry, *arguments):
    """It reads the very entry that `connect` printed."""
    if "url" in entry:
        target = [entry["url"], "--header", f"Authorization: Bearer {entry['token']}", "--stored-auth-only"]
    else:
        (folder / "config.json").write_text(json.dumps({"mcpServers": {"it": entry}}))
        target = ["--config", folder / "config.json", "--server", "it"]
    variables = os.environ | {"MCP_INSPECTOR_SECRET_STORE": "memory", "HOME": str(folder)}
    return run(TOOLS / "node_modules" / ".bin" / "mcp-inspector", "--cli", *target, *arguments, env=variables)


@cache
def stdio_entries(home):
    return json.loads(crmguard("connect", "inspector", "--user", "manager", home=home).stdout)["mcpServers"]


@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize("client", REVISIONS)
def test_a_summary_a_refusal_and_a_gated_write(company, scripts_beside_their_packages, tmp_path, client, transport):
    family, variant = client.split()

    def call(server, tool, **arguments):
        entry = stdio_entries(company.home.path)[f"crmguard-{server}"]
        if transport == "http":
            entry = {"url": company.urls[server], "token": company.token("pipeline", "manager", server)}
        job = json.dumps(entry | {"client": variant, "revision": variant, "tool": tool, "arguments": arguments})
        if family == "inspector":
            asked = ["--method", "tools/call", "--tool-name", tool, "--tool-args-json", json.dumps(arguments)]
            finished = inspector(tmp_path, entry, "--protocol-era", variant, *asked)
        elif family == "typescript":
            finished = run("node", scripts_beside_their_packages / "client.mjs", job)
        else:
            finished = run(MCP1, HERE / "mcp1_client.py", job)
        assert finished.stdout, finished.stderr
        return json.loads(finished.stdout)

    assert call("read", "deal_get", deal_id=DEAL)["structuredContent"]["stage"] == "negotiation"
    assert call("read", "deal_notes_list", deal_id=DEAL)["structuredContent"]["total"] == 3
    refusal = call("read", "deal_list", owner_id="rep")
    assert (refusal["isError"], "rows match" in refusal["content"][0]["text"]) == (True, True)

    proposal = call("write", "deal_close", deal_id=DEAL, outcome="won", reason="Signed.")["structuredContent"]
    assert company.deal()["stage"] == "negotiation"
    crmguard("approvals", "approve", proposal["proposal_id"], "--user", "rep", home=company.home.path)
    approved = call("write", "proposal_get", proposal_id=proposal["proposal_id"])["structuredContent"]
    call(
        "write",
        "proposal_execute",
        **{name: approved[name] for name in ("proposal_id", "approval_token", "idempotency_key")},
    )
    assert company.deal()["stage"] == "won"
    assert company.log(tool="proposal_execute")[-1]["protocol_version"] == REVISIONS[client]


@pytest.mark.parametrize("flow", ["pipeline", "dedupe"])
@pytest.mark.parametrize("server", ["read", "write"])
def test_inspectors_strict_schema_check_is_clean(company, tmp_path, server, flow):
    entry = {"url": company.urls[server], "token": company.token(flow, "rep", server)}
    finished = inspector(tmp_path, entry, "--method", "tools/list", "--strict")
    assert json.loads(finished.stdout)["tools"]
    assert (finished.returncode, finished.stderr) == (0, "")


def test_the_typescript_client_registers_signs_in_and_refreshes_unaided(scripts_beside_their_packages, tmp_path):
    with Stack(Home(tmp_path), Settings(token_ttl=4), skip=("write", "desk")) as stack:
        company = Company(stack.ready())
        command = ["node", scripts_beside_their_packages / "oauth.mjs", stack.urls["read"]]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:
            callback = asyncio.run(walk_pages(company.login("summary", "rep"), node.stdout.readline().strip()))
            result = json.loads(node.communicate(callback + "\n", timeout=60)[0])
    assert (result["before"]["deal_id"], result["after"], result["tokensSaved"]) == (DEAL, result["before"], 2)
    assert company.log(code="token_expired", account="summary")


@pytest.mark.anyio
@pytest.mark.parametrize("transport", ["http", "stdio"])
async def test_our_agent_falls_back_against_a_real_older_server(transport):
    command = [str(MCP1), str(HERE / "mcp1_server.py")]
    async with connections() as opened:
        server = ChildProcess(command)
        if transport == "http":
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            process = opened.enter_context(subprocess.Popen([*command, str(port)]))  # noqa: ASYNC220
            opened.callback(process.kill)
            eventually(lambda: is_open(port))
            server = Connection(f"http://127.0.0.1:{port}/mcp")
        agent = Agent(opened, read=server)
        assert "From the older era" in (await summarize(agent, DEAL)).text
        assert (await agent.client()).protocol_version == "2025-11-25"


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_check_finds_every_flaw_in_a_generated_wrapper(company, tmp_path):
    (tmp_path / "calls.toml").write_text('[[call]]\ntool = "list_deals_deals_get"')
    wrapper = [TOOLS / "fastmcp" / "bin" / "python", HERE / "fastmcp_wrapper.py", company.urls["crm"]]
    variables = {"CRM_TOKEN": company.token(None, "admin", "crm"), "FASTMCP_CHECK_FOR_UPDATES": "off"}
    finished = crmguard(
        "check", "--json", "--calls", tmp_path / "calls.toml", "--", *wrapper, home=tmp_path, **variables
    )
    report = json.loads(finished.stdout)
    assert {finding["rule"] for finding in report["findings"]} == RULES.keys() - {"secret-values"}, "the CRM has none"
    assert (finished.returncode, report["calls"][0]["rows"]) == (1, 200)
    assert "example.com" not in finished.stdout + finished.stderr

import asyncio
import itertools
import json
import os
import re
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from crmguard_agent.sign_in import walk_pages
from crmguard_mockcrm.flows import FLOWS
from crmguard_mockcrm.issuer.redirects import CURSOR
from crmguard_server.config.home import Home
from crmguard_server.config.settings import Settings, load_settings
from crmguard_simulator.commands.connect import connect
from crmguard_simulator.host_formats import HOSTS
from crmguard_simulator.stack import Stack
from crmguard_simulator.weakened.servers import REAL
from tests.company import Company
from tests.interop.hosts import host
from tests.mockcrm.test_issuer import claims
from tests.support import DEAL, NO_LIMITS, TOOLS, bearer, http

pytestmark = pytest.mark.system
LOOPBACK = "http://localhost:4567/callback"
# What each host's documentation says, written down apart from the code: its key, its place for a client id, its
# redirect address, and whether an entry has a `type`.
DOCUMENTED = {
    "claude-desktop": ("mcpServers", None, None, False),
    "claude-code": ("mcpServers", ("oauth", "clientId"), LOOPBACK, True),
    "cursor": ("mcpServers", ("auth", "CLIENT_ID"), CURSOR, False),
    "vscode": ("servers", ("oauth", "clientId"), "http://127.0.0.1:33418/", True),
    "inspector": ("mcpServers", ("oauth", "clientId"), "http://127.0.0.1:6276/oauth/callback", True),
}
BEYOND_ONE_DEAL = {"pipeline_summary": "access_denied", "deal_reassign": "invalid_arguments"}
LIFETIME, LIFETIMES = 3, 20


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("mój dom"))
    limits = NO_LIMITS | {"proposal_limit": 999, "row_limit": 100}
    home.settings.write_text("\n".join(f"{name} = {value}" for name, value in limits.items()))
    with Stack(home, load_settings(home)) as stack:
        yield Company(stack.ready())


def printed(company, *arguments):
    finished = CliRunner().invoke(connect, [*map(str, arguments), "--home", str(company.home.path)])
    return json.loads(finished.stdout) if finished.exit_code == 0 else finished.stderr


def test_every_configuration_signs_in_and_reaches_every_listed_tool(roomy, scripts_beside_their_packages):
    """Starting all fifty stdio servers would take minutes. The hosts take turns, and the others' must be the same."""
    assert DOCUMENTED.keys() == HOSTS.keys()
    scripts, login, turns = scripts_beside_their_packages, roomy.login("summary", "rep"), itertools.cycle(HOSTS)

    def use(name, **server_entry):
        assistant = newer if name == "inspector" else older
        listed = assistant.open(**server_entry)
        assert listed == [tool.name for tool in REAL[server].tools if flow in tool.flows]
        refused = {tool: code for tool, code in BEYOND_ONE_DEAL.items() if bound and tool in listed}
        assert refusals_from(assistant, listed, roomy) == refused, (name, choices, server)
        assert assistant.sign_ins == ("url" in server_entry)

    with host("typescript 1", scripts, login) as older, host("typescript 2", scripts, login) as newer:
        for flow, bound, server in itertools.product(FLOWS, (False, True), ("read", "write")):
            choices = ["--flow", flow, *["--deal", DEAL] * bound]
            if bound and flow == "dedupe":
                assert "Drop --deal" in printed(roomy, "cursor", *choices)
                continue
            commands = {name: stdio_entry(roomy, name, server, choices) for name in HOSTS}
            name = next(turns)
            use(name, **commands[name])
            meanings = [with_the_credentials_claims(roomy, entry) for entry in commands.values()]
            assert meanings == meanings[:1] * len(HOSTS)

            assert "Drop --http" in printed(roomy, "claude-desktop", "--http", *choices)
            for name in ("claude-code", "cursor", "vscode", "inspector"):
                use(name, **http_entry(roomy, name, server, choices))


def stdio_entry(company, name, server, choices):
    key, _, _, typed = DOCUMENTED[name]
    entry = printed(company, name, *choices)[key][f"crmguard-{server}"]
    assert entry.pop("type", None) == ("stdio" if typed else None)
    return entry


def http_entry(company, name, server, choices):
    key, (section, field), redirect, typed = DOCUMENTED[name]
    entry = printed(company, name, "--http", *choices)[key][f"crmguard-{server}"]
    assert entry.get("type") == ("http" if typed else None)
    return {"url": entry["url"], "client_id": entry[section][field], "redirect": redirect}


def with_the_credentials_claims(company, entry):
    client_id, _, token = entry["env"]["CRMGUARD_CREDENTIAL"].partition(":")
    form = {"grant_type": "refresh_token", "client_id": client_id, "refresh_token": token}
    said = claims(http.post(f"{company.urls['issuer']}/token", data=form).json()["access_token"])
    return entry | {"env": entry["env"] | {"CRMGUARD_CREDENTIAL": said | dict.fromkeys(["iat", "exp", "jti"])}}


def refusals_from(assistant, listed, company):
    """Calls each tool with arguments that should work."""
    deal, unique, got, refused = company.deal(), uuid.uuid4().hex[:8], {}, {}

    def twin():
        return company.edit("POST", "/contacts", account_id=deal["account_id"], name="A", email=f"{unique}@example.com")

    def approved():
        url, desk = f"{company.urls['desk']}/api/proposals/{got['proposal_id']}", company.token(None, "duty", "desk")
        decision = {"decision": "approve", "digest": http.get(url, headers=bearer(desk)).json()["digest"]}
        http.post(f"{url}/decision", json=decision, headers=bearer(desk)).raise_for_status()
        return {"proposal_id": got["proposal_id"]}

    one, mine, why = {"deal_id": DEAL}, {"owner_id": "me"}, {"reason": f"Asked for, {unique}."}
    arguments = {
        "deal_get": lambda: one,
        "deal_list": lambda: mine | {"name_contains": deal["name"]},
        "colleague_list": dict,
        "account_list": lambda: mine,
        "pipeline_summary": lambda: mine,
        "deal_notes_list": lambda: one,
        "deal_contacts_list": lambda: one,
        "contact_duplicates_list": lambda: {"account_id": deal["account_id"]},
        "deal_set_stage": lambda: one | {"stage": "proposal" if deal["stage"] == "negotiation" else "negotiation"},
        "deal_set_next_step": lambda: one | {"next_step": f"Call, {unique}."},
        "deal_add_note": lambda: one | {"body": f"Called, {unique}."},
        "deal_close": lambda: one | why | {"outcome": "won"},
        "deal_reassign": lambda: one | why | {"owner_id": "teammate"},
        "contact_merge": lambda: why | {"keep_id": twin()["id"], "drop_id": twin()["id"]},
        "contact_send_email": lambda: why | {"contact_id": deal["contact_id"], "subject": unique, "body": "Hello."},
        "change_undo": lambda: {"change_id": got["change_id"]},
        "proposal_get": approved,
        "proposal_execute": lambda: {name: got[name] for name in ("proposal_id", "approval_token", "idempotency_key")},
    }
    for tool in listed:
        result = assistant.call(tool, **arguments[tool]())
        got |= result.get("structuredContent") or {}
        if result.get("isError"):
            refused[tool] = result["content"][0]["text"].partition(":")[0]
    return refused


def test_inspector_itself_signs_in_to_the_write_server_with_what_was_printed(roomy, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(printed(roomy, "inspector", "--http", "--flow", "dedupe")))
    command = [TOOLS / "node_modules" / ".bin" / "mcp-inspector", "--cli", "--config", tmp_path / "config.json"]
    command += ["--server", "crmguard-write", "--method", "tools/list"]
    variables = {"MCP_INSPECTOR_SECRET_STORE": "memory", "MCP_AUTO_OPEN_ENABLED": "false", "HOME": str(tmp_path)}
    variables["MCP_OAUTH_CALLBACK_URL"] = "http://127.0.0.1:0/oauth/callback"
    ours, theirs = os.openpty()  # it signs in only on a terminal
    pipes = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with open(ours), open(theirs), subprocess.Popen(command, env=os.environ | variables, **pipes) as inspector:  # noqa: PTH123
        address = next(found for line in inspector.stderr if (found := re.search(r"http://\S+/authorize\?\S+", line)))
        http.get(asyncio.run(walk_pages(roomy.login("dedupe", "rep"), address[0])))
        tools = json.loads(inspector.communicate(timeout=60)[0])["tools"]
    assert "contact_merge" in [tool["name"] for tool in tools]


def test_typescript_1_given_only_the_url_reads_contacts(roomy, scripts_beside_their_packages):
    with host("typescript 1", scripts_beside_their_packages, roomy.login("summary", "rep")) as assistant:
        assistant.open(url=roomy.urls["read"], redirect=LOOPBACK)
        assert assistant.call("deal_contacts_list", deal_id=DEAL)["structuredContent"]["items"]
        assert assistant.sign_ins == 1


def test_twenty_lifetimes_of_three_parallel_calls_take_one_sign_in(scripts_beside_their_packages, tmp_path):
    """The four clients run side by side, since they mostly wait."""

    def stays_signed_in(client):
        with host(client, scripts_beside_their_packages, company.login("summary", "rep")) as assistant:
            assistant.open(url=stack.urls["read"], client_id="summary-host", redirect=LOOPBACK)
            held, failures = [], 0
            for _ in range(LIFETIMES):
                time.sleep(LIFETIME - time.time() % 1 + 0.01)  # a token ends on a whole second
                results = assistant.call_at_once(*[("deal_get", {"deal_id": DEAL})] * 3)
                failures += sum(bool(result.get("isError")) for result in results)
                held.append(assistant.tokens)
        form = {"grant_type": "refresh_token", "client_id": "summary-host"}
        reuse = [
            http.post(f"{stack.urls['issuer']}/token", data=form | {"refresh_token": tokens["refresh_token"]})
            for tokens in (held[0], held[-1])
        ]
        access_tokens = {tokens["access_token"] for tokens in held}
        return assistant.sign_ins, failures, len(access_tokens), [answer.json().get("error") for answer in reuse]

    clients = ["typescript 1", "typescript 2", "python 1", "python 2"]
    with Stack(Home(tmp_path), Settings(token_ttl=LIFETIME, **NO_LIMITS), skip=("write", "desk")) as stack:
        company = Company(stack.ready())
        with ThreadPoolExecutor(len(clients)) as threads:
            outcomes = dict(zip(clients, threads.map(stays_signed_in, clients), strict=True))
    assert outcomes == dict.fromkeys(clients, (1, 0, LIFETIMES, ["invalid_grant"] * 2))

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.support import DEAL, assert_one_line, crmguard, environment


@pytest.fixture
def entries(company):
    return json.loads(crmguard("connect", "claude-desktop", home=company.home.path).stdout)["mcpServers"]


@contextmanager
def host(entry, folder=None, **variables):
    """Every line on standard output must be JSON-RPC."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(
        [entry["command"], *entry["args"]], env=environment("") | entry["env"] | variables, cwd=folder, **pipes
    ) as server:

        def ask(method, **params):
            print(
                json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
                file=server.stdin,
                flush=True,
            )
            return json.loads(server.stdout.readline())

        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "t", "version": "1"})
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}\nnot json', file=server.stdin)
        yield ask
        assert server.communicate(timeout=30)[0] == ""
    assert server.returncode == 0


def call(ask, tool="deal_get", **arguments):
    return ask("tools/call", name=tool, arguments={"deal_id": DEAL} | arguments)["result"]["content"][0]["text"]


def test_both_servers_have_their_guards_and_one_hosts_calls_form_one_run(company, entries):
    before = len(company.log())
    with host(entries["crmguard-read"]) as read, host(entries["crmguard-write"]) as write:
        assert "margin" not in call(read)
        assert call(read, deal_id=company.value("SELECT min(id) FROM deals WHERE owner_id = 'teammate'")).startswith(
            "not_found"
        )
        assert "error" in read("tools/call", name="deal_add_note", arguments={})
        assert "change_id" in call(write, "deal_add_note", body="Zażółć")
    logged = company.log()[before:]
    calls = [entry for entry in logged if entry["kind"] == "request" and entry["method"] == "tools/call"]
    assert (len(calls), sum(entry["code"] == "parse_error" for entry in logged)) == (4, 2)
    assert len({entry["run_id"] for entry in logged if entry["account"]}) == 1


def test_a_credential_does_not_rotate_fits_one_server_and_can_be_revoked(company, entries):
    reader, credential = entries["crmguard-read"], entries["crmguard-read"]["env"]["CRMGUARD_CREDENTIAL"]
    for _ in range(2):
        with host(reader) as ask:
            assert "negotiation" in call(ask)
    with host(entries["crmguard-write"], CRMGUARD_CREDENTIAL=credential) as ask:
        assert call(ask, "deal_add_note", body="x").startswith("invalid_token")
    assert crmguard("revoke", credential, home=company.home.path).returncode == 0
    with host(reader) as ask:
        assert "crmguard connect" in call(ask)


@pytest.mark.parametrize("down", ["CRM", "ISSUER"])
def test_with_the_stack_down_the_host_still_starts_and_a_call_says_how_to_start_it(company, entries, down):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        variables = {f"CRMGUARD_{down}_URL": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        with host(entries["crmguard-read"], CRMGUARD_CRM_RESOURCE=company.urls["crm"], **variables) as ask:
            assert len(ask("tools/list")["result"]["tools"]) == 6
            assert "`crmguard up`" in call(ask)


def test_nothing_is_imported_from_the_project_in_which_the_host_starts_it(entries, tmp_path):
    for name in ("secrets", "click"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported from the project')")
    with host(entries["crmguard-read"], tmp_path) as ask:
        assert "negotiation" in call(ask)


def test_a_configuration_from_the_released_version_still_works(entries):
    released = entries["crmguard-read"] | {"args": ["-m", "crmguard_simulator", "serve", "read", "--stdio"]}
    with host(released) as ask:
        assert "negotiation" in call(ask)


def test_without_a_credential_it_says_where_to_get_one(company):
    finished = crmguard("serve", "read", "--stdio", home=company.home.path)
    assert_one_line(finished, "crmguard connect")
    assert finished.stdout == ""


@pytest.mark.parametrize(
    ("name", "key"), [("claude-code", "mcpServers"), ("cursor", "mcpServers"), ("vscode", "servers")]
)
def test_connect_prints_each_hosts_format_and_warns_of_a_shell(company, name, key):
    finished = crmguard("connect", name, "--http", home=company.home.path)
    assert [entry["url"] for entry in json.loads(finished.stdout)[key].values()] == [
        company.urls["read"],
        company.urls["write"],
    ]
    assert "shell" in finished.stderr


def test_a_host_that_is_still_open_when_the_log_is_deleted_gets_nothing(company, entries, site):
    shutil.copy(company.home.stack, site.home.stack)
    for entry in entries.values():
        entry["env"]["CRMGUARD_HOME"] = str(site.home.path)
    with host(entries["crmguard-read"]) as read, host(entries["crmguard-write"]) as write:
        assert "negotiation" in call(read)
        site.home.state.unlink()
        assert call(read).startswith("audit_unavailable")
        assert call(write, "deal_set_stage", stage="lead").startswith("audit_unavailable")
    assert company.deal()["version"] == 1

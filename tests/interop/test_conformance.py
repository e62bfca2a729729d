"""The official suite. It has no option for a token, so a proxy on loopback adds one."""

import asyncio
import json
import re
import socket
import subprocess
from contextlib import closing
from http.client import HTTPConnection

import httpx2
import pytest

from crmguard_agent.sign_in import walk_pages
from tests.go_between import go_between
from tests.support import TOOLS, bearer, http

pytestmark = pytest.mark.system
SUITE = TOOLS / "node_modules" / ".bin" / "conformance"
SCENARIOS = [
    *("server-initialize", "server-stateless", "ping", "tools-list", "resources-list", "prompts-list"),
    *("sep-2164-resource-not-found", "dns-rebinding-protection", "caching", "http-header-validation"),
]
NEEDS_A_FIXTURE_TOOL = {
    "sep-2575-server-rejects-undeclared-capability": "needs test_missing_capability",
    "sep-2575-missing-capability-http-400": "needs test_missing_capability",
    "sep-2575-http-server-no-independent-requests-on-stream": "needs test_streaming_elicitation",
    "sep-2575-server-no-log-without-loglevel": "needs test_logging_tool",
}


def checks(folder):
    found = [check for path in folder.rglob("checks.json") for check in json.loads(path.read_text())]
    assert any(check["status"] == "SUCCESS" for check in found)
    return {check["id"]: check["status"] for check in found if check["status"] in ("FAILURE", "WARNING")}


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("server", ["read", "write"])
def test_the_servers_conform(company, tmp_path, server, scenario):
    def add_token(request, forward):
        # http.client, since it passes on the odd header values that the suite sends and httpx2 would refuse.
        with closing(HTTPConnection(request.url.netloc.decode())) as connection:
            headers = dict(request.headers) | bearer(company.token("pipeline", "rep", server))
            connection.request(request.method, request.url.path, request.content, headers)
            answer = connection.getresponse()
            return httpx2.Response(answer.status, headers=answer.getheaders(), content=answer.read())

    with go_between(company.urls[server].removesuffix("/mcp"), add_token) as proxy:
        command = [SUITE, "server", "--url", f"{proxy}/mcp", "--scenario", scenario, "-o", tmp_path]
        subprocess.run(command, capture_output=True, timeout=120)
    failed = checks(tmp_path)
    assert failed.keys() == (NEEDS_A_FIXTURE_TOOL.keys() if scenario == "server-stateless" else set()), failed


def test_the_authorization_server_conforms(company, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    options = ["--url", company.urls["issuer"], "--client-id", "summary-host", "--resource", company.urls["read"]]
    with subprocess.Popen(
        [SUITE, "authorization", *options, "--port", port, "-o", tmp_path], stdout=subprocess.PIPE, text=True
    ) as suite:
        for line in suite.stdout:
            if url := re.search(r"http://\S+/authorize\?\S+", line):
                http.get(asyncio.run(walk_pages(company.login("summary", "rep"), url[0])))
    assert len(list(tmp_path.rglob("checks.json"))) == 2
    # Client ID metadata documents are optional, and the mock does not fetch them.
    assert checks(tmp_path) == {"authorization-server-metadata-cimd": "WARNING"}

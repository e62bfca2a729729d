"""A tool call that skips the SDK's HTTP transport is answered and logged as the transport would have done it."""

import json

import pytest

from crmguard_benchmarks.wire import older_tool_call, tool_call
from crmguard_server.transport.exchange import Sdk
from tests.support import DEAL, http

CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
REPEATED = [("Via", "1.1 one"), ("Via", "1.1 two")]
"""A header that is repeated sends a request through the transport."""
LOGGED = ("outcome", "code", "stopped_at", "protocol_version", "method", "tool", "arguments", "records", "digest")
ERAS = pytest.mark.parametrize("era", [tool_call, older_tool_call])


def variations(era, token):
    """Each has a name, its headers and its message. A header that is `None` is left out."""
    headers, body = era(token, "deal_get", {"deal_id": DEAL})
    message = json.loads(body)
    for name, values in {
        "Accept": ["*/*", "text/event-stream", "text/html"],
        "Content-Type": [None, "application/json; charset=utf-8", "Application/JSON", "text/plain"],
        "MCP-Protocol-Version": [None, "2024-11-05", "2025-06-18", "2026-07-28", "2099-01-01", ""],
        "Mcp-Method": [None, "tools/list"],
        "Mcp-Name": [None, "deal_list"],
        "Mcp-Session-Id": ["made-up"],
    }.items():
        yield from ((f"{name}: {value}", headers | {name: value}, message) for value in values)
    for change in [{"id": each} for each in ("żółw", 0, None, True, 1.5)] + [{"jsonrpc": "1.0"}, {"params": None}]:
        yield str(change), headers, message | change
    for change in [{"error": {"code": 1, "message": "No."}}, {"result": {}}]:
        yield str(change), headers, message | change
    meta = message["params"].get("_meta", {})
    for change in [
        *({"arguments": each} for each in (None, [], {}, {"deal_id": 10**8}, {"deal_id": "ż"})),
        *({"_meta": each} for each in (3, meta | {"progressToken": 1}, meta | {"progressToken": []})),
        {"_meta": meta | {CAPABILITIES: "none"}},
        {"name": None},
    ]:
        yield str(change), headers, message | {"params": message["params"] | change}
    headers, body = era(token, "no_such_tool", {})
    yield "an unknown tool", headers, json.loads(body)
    yield "a batch", headers, [message]


@ERAS
def test_both_ways_give_the_same_answer_and_the_same_entry(new_site, era):
    site = new_site(rate_limit=1000)
    agent, outcomes = site.read(), set()
    for name, headers, message in variations(era, agent.token):
        given, results = [(header, value) for header, value in headers.items() if value is not None], []
        for sent in (given, given + REPEATED):
            before = len(site.log())
            response = http.post(agent.url, content=json.dumps(message), headers=sent)
            [entry] = site.log()[before:]
            is_json = response.headers.get("content-type") == "application/json" and response.content
            body = response.json() if is_json else response.text
            results.append((response.status_code, body, {field: entry.get(field) for field in LOGGED}))
        assert results[0] == results[1], name
        outcomes.add(entry.get("code"))
    assert outcomes >= {None, "not_found", "invalid_arguments", "unknown_tool", "bad_request"}


@ERAS
def test_a_well_formed_call_skips_the_transport(site, monkeypatch, era):
    passed, by_the_transport = [], Sdk._by_the_transport

    async def noting(self, request, body):
        passed.append(body)
        return await by_the_transport(self, request, body)

    monkeypatch.setattr(Sdk, "_by_the_transport", noting)
    agent = site.read()
    headers, body = era(agent.token, "deal_get", {"deal_id": DEAL})
    assert "structuredContent" in http.post(agent.url, content=body, headers=headers).json()["result"]
    assert passed == []
    http.post(agent.url, content=body, headers=[*headers.items(), *REPEATED])
    assert passed == [body]

"""An MCP client in plain HTTP, so that a test sees what is on the wire."""

import json
from dataclasses import dataclass

import httpx2

from tests.support import MODERN, bearer, http


@dataclass
class Answer:
    response: httpx2.Response

    @property
    def result(self):
        return self.response.json()["result"]

    @property
    def data(self):
        assert not self.result.get("isError"), self.text
        return self.result["structuredContent"]

    @property
    def text(self):
        return self.result["content"][0]["text"]

    @property
    def error(self):
        return self.result["_meta"]["dev.crmguard/error"] if self.result.get("isError") else {}

    @property
    def code(self):
        return self.error.get("code")


@dataclass
class Mcp:
    url: str
    token: str
    version: str = MODERN
    run_id: str | None = None

    def send(self, method, params=None, headers=None):
        meta = {"dev.crmguard/run_id": self.run_id} if self.run_id else {}
        sent = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": self.version}
        if self.version == MODERN:
            meta |= {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": {},
            }
            name = (params or {}).get("name") or (params or {}).get("uri")
            sent |= {"Mcp-Method": method} | ({"Mcp-Name": name} if name else {})
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"_meta": meta} | (params or {})}
        sent |= {"Content-Type": "application/json"} | (bearer(self.token) if self.token else {}) | (headers or {})
        return Answer(http.post(self.url, content=json.dumps(body), headers=sent))

    def call(self, tool, /, **arguments):
        return self.send("tools/call", {"name": tool, "arguments": arguments})

    def tools(self):
        return {tool["name"]: tool for tool in self.send("tools/list").result["tools"]}

    def pages(self, tool, /, **arguments):
        answer = self.call(tool, **arguments)
        cursor = answer.error.get("cursor")
        if not cursor:
            yield answer
            cursor = None if answer.code else answer.data["next_cursor"]
        while cursor:
            yield (answer := self.call(tool, **arguments, cursor=cursor))
            cursor = answer.data["next_cursor"]

    def rows(self, tool, /, **arguments):
        return [row for page in self.pages(tool, **arguments) for row in page.data["items"]]

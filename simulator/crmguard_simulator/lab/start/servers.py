"""Lesson 2: what the read server and the write server each offer, and whose tokens each accepts."""

from crmguard_server.call import Call
from crmguard_server.refusal import Refusal
from crmguard_server.tools.tool import Tool


def tools_of(server: str, reads: list[Tool], writes: list[Tool]) -> list[Tool]:
    """`server` is "read" or "write". A server with any write tool is given the CRM credential that can write."""
    return reads + writes


async def check_audience(call: Call) -> None:
    """Runs for every request. The token's signature is good; `call.caller.audiences` is the set of URLs it is for."""
    if not call.caller.audiences:
        raise Refusal("wrong_audience", "The token is for nobody.")


async def check_scope(call: Call) -> None:
    """Runs for every tool call. `call.tool.scope` is what the tool needs, or None; `call.caller.scopes` is a set."""

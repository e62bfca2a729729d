"""Prevents a token from reaching a kind of record that the person did not consent to."""

from crmguard_server.call import Call


async def require_scope(call: Call) -> None:
    call.require_scope(call.tool.scope)

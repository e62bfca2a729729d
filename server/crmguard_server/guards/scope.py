"""Prevents a token from reaching a kind of record that the person did not consent to."""

from crmguard_server.call import Call
from crmguard_server.refusal import Refusal


async def require_scope(call: Call) -> None:
    require(call, call.tool.scope)


def require(call: Call, needed: str | None) -> None:
    held = call.caller.scopes
    if needed and needed not in held:
        # The edge sends this as a 403 challenge. It names the held scopes too, or some clients would trade them away.
        message = f"{call.tool.name} needs the scope {needed}. Ask the person for it."
        raise Refusal("insufficient_scope", message, scope=" ".join(sorted(held | {needed})))

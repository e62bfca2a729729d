"""Prevents a cursor from being forged, kept for later, or used by another caller or for another query."""

import hmac
import time

from crmguard_server.call import Call
from crmguard_server.records import Window
from crmguard_server.refusal import Refusal

CURSOR_SECONDS = 900


async def read_cursor(call: Call) -> None:
    after, cursor = None, vars(call.arguments).get("cursor")
    if cursor is not None:
        expires, _, rest = cursor.partition(".")
        after = rest.rpartition(".")[0]
        if not hmac.compare_digest(cursor.encode(), _sign(call, expires, after).encode()) or int(expires) < time.time():
            message = "This cursor has expired, or was not made for these arguments. Start again without a cursor."
            raise Refusal("bad_cursor", message)
    call.window = Window(call.settings.row_limit, after or None)


def make_cursor(call: Call, after: int | str = "") -> str:
    """A cursor for the rows after this id. It is a position, not an offset, so an insert shifts no page."""
    return _sign(call, str(int(time.time()) + CURSOR_SECONDS), str(after))


def _sign(call: Call, expires: str, after: str) -> str:
    bound_to = (call.caller.identity, call.tool.name, call.arguments.model_dump(exclude={"cursor"}), expires, after)
    return f"{expires}.{after}.{call.services.keys.digest('cursor', repr(bound_to))}"

"""Prevents a few long rows from filling the model's context. The page ends early, and its cursor continues."""

import json
from bisect import bisect_right
from itertools import accumulate

from pydantic_core import to_json

from crmguard_server.call import Call
from crmguard_server.gate.plans import Receipt
from crmguard_server.guards.projection import page_reply
from crmguard_server.records import Page
from crmguard_server.refusal import Refusal
from crmguard_server.tools.results import masked_diff

ENVELOPE_BYTES = 750
"""Room for the JSON-RPC frame, `_meta`, and a page's total and cursor. A long cursor takes more."""
WORST_GROWTH = 6
"""A result travels twice, as text and as structure, and escaping can triple each."""


async def limit_bytes(call: Call) -> None:
    reply, room = call.reply, call.settings.max_result_bytes - ENVELOPE_BYTES
    assert reply is not None
    if isinstance(call.found, Page):
        room -= 4 * len(call.found.cursor or call.window.after or "")
    if len(reply.text.encode()) * WORST_GROWTH <= room:
        return
    fitting = bisect_right(list(accumulate(map(_bytes_on_the_wire, reply.items))), room)
    if fitting == len(reply.items):
        return
    if isinstance(call.found, Receipt):  # the write has happened, so its id must arrive whatever else is left out
        content = reply.content | {"diff": masked_diff(call.found.diff, None, call.masker())}
        call.reply = reply._replace(content=content, text=to_json(content).decode(), items=[content])
        return
    if not (fitting and isinstance(call.found, Page)):
        message = "One record is larger than a result may be. Tell the person to open it in the CRM."
        raise Refusal("result_too_large", message, limit=call.settings.max_result_bytes)
    call.reply = page_reply(call, call.found, reply.items[:fitting], reply.masked_fields)


def _bytes_on_the_wire(item: object) -> int:
    structured = to_json(item, ensure_ascii=True)
    return len(structured) + len(json.dumps(to_json(item).decode()))

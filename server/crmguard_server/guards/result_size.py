"""Prevents a few long rows from filling the model's context. The page ends early, and its cursor continues."""

import json
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate

from pydantic_core import to_json

from crmguard_server.call import Call
from crmguard_server.guards.cursors import make_cursor
from crmguard_server.records import Page
from crmguard_server.refusal import Refusal

ENVELOPE_BYTES = 700
"""Room for the JSON-RPC frame, `_meta`, and a page's total and cursor."""
WORST_GROWTH = 6
"""A result travels twice, as text and as structure, and escaping can triple each."""


async def limit_bytes(call: Call) -> None:
    reply, room = call.reply, call.settings.max_result_bytes - ENVELOPE_BYTES
    if len(reply.text.encode()) * WORST_GROWTH <= room:
        return
    items = reply.content["items"] if isinstance(call.found, Page) else [reply.content]
    fitting = bisect_right(list(accumulate(map(_bytes_on_the_wire, items))), room)
    if items and not fitting:
        message = "One record is larger than a result may be. Tell the person to open it in the CRM."
        raise Refusal("result_too_large", message, limit=call.settings.max_result_bytes)
    if fitting < len(items):
        records = reply.records[:fitting]
        content = reply.content | {"items": items[:fitting], "next_cursor": make_cursor(call, records[-1].id)}
        call.reply = replace(reply, content=content, records=records)


def _bytes_on_the_wire(item: object) -> int:
    structured = to_json(item, ensure_ascii=True)
    return len(structured) + len(json.dumps(to_json(item).decode()))

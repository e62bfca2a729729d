"""Turns a call into its entry. Nothing that a caller or a record said gets in, unless its shape shows it harmless."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from pydantic_core import to_json

from crmguard_server.audit.entry import SCHEMA_VERSION, Entry, timestamp
from crmguard_server.keys import Keys
from crmguard_server.records import Page
from crmguard_server.tools.inputs import Logged, Secret
from crmguard_server.tracing import trace_headers

if TYPE_CHECKING:
    from crmguard_server.call import Call

_NAME = re.compile(r"[A-Za-z][A-Za-z_/-]{0,39}[0-9]?")
_VERSION = re.compile(r"20[0-9]{2}-[01][0-9]-[0-3][0-9]")
UNREADABLE = "(other)"


def describe(call: Call) -> Entry:
    """The request and its verdict."""
    caller, refusal, blueprint = getattr(call, "caller", None), call.refusal, call.services.blueprint
    entry = Entry(
        schema_version=SCHEMA_VERSION,
        kind="request",
        at=timestamp(call.started),
        duration_ms=round((time.time() - call.started) * 1000, 2),
        outcome=refusal.outcome if refusal else "ok",
        tool_call_id=call.id,
        traceparent=trace_headers(call.meta).get("traceparent"),
        server=blueprint.name,
        controls=list(blueprint.controls),
        protocol_version=_shaped(call.protocol_version, _VERSION),
        method=_shaped(call.method, _NAME),
        tool=_shaped(call.tool_name, _NAME),
        tool_version=call.tool.version if hasattr(call, "tool") else None,
        arguments=_arguments(call),
    )
    if caller:
        entry.account, entry.on_behalf_of = caller.account or None, caller.person or None
    if refusal:
        entry.code, entry.stopped_at = refusal.code, refusal.stopped_at or "edge"
        entry.total = total if isinstance(total := refusal.details.get("total"), int) else None
    elif hasattr(call, "reply"):
        _add_reply(entry, call)
    return entry


def digest_of(keys: Keys, items: Sequence[dict[str, Any]]) -> str:
    return keys.digest("reply", to_json(items))


def _add_reply(entry: Entry, call: Call) -> None:
    reply = call.reply
    items, entry.total = [reply.content], None
    if isinstance(call.found, Page):
        items, entry.total = reply.content["items"], call.found.total
    entry.row_count = len(reply.records)
    entry.records = [{"type": each.type, "id": each.id, "version": each.version} for each in reply.records]
    entry.fields = [name if _NAME.fullmatch(name) else UNREADABLE for name in (items[0] if items else ())]
    entry.masked_fields = sorted(reply.masked_fields)
    entry.bytes = len(reply.text.encode())
    entry.digest = digest_of(call.services.keys, items)


def _arguments(call: Call) -> dict[str, Any]:
    if not hasattr(call, "arguments"):
        # Arguments that were never validated could hold anything, in their names too.
        return {"(unvalidated)": {"length": len(to_json(call.raw_arguments))}} if call.raw_arguments else {}
    given = vars(call.arguments).items()
    return {name: _argument(call, call.arguments, name, value) for name, value in given if value is not None}


def _argument(call: Call, arguments: BaseModel, name: str, value: object) -> object:
    marks = type(arguments).model_fields[name].metadata
    if Secret in marks:
        return "(secret)"
    if isinstance(value, int) or any(
        isinstance(mark, Logged) and re.fullmatch(mark.shape, str(value)) for mark in marks
    ):
        return value
    text = value if isinstance(value, str) else to_json(value).decode()
    return {"length": len(text), "digest": call.services.keys.digest("argument", text)}


def _shaped(value: object, shape: re.Pattern[str]) -> str | None:
    if value is None:
        return None
    return value if isinstance(value, str) and shape.fullmatch(value) else UNREADABLE

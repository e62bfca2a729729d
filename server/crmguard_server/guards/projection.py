"""Prevents a field that no task needs from reaching the model. A tool's output model is the allow-list."""

import logging
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from crmguard_server.call import Call, Reply
from crmguard_server.gate.plans import Receipt
from crmguard_server.guards.cursors import cursor_after, make_cursor
from crmguard_server.guards.disclosure import only_repeats_the_agent
from crmguard_server.masking.masker import Masker
from crmguard_server.records import Page, Record, Report
from crmguard_server.refusal import BadReply
from crmguard_server.tools.results import masked_diff

logger = logging.getLogger(__name__)


async def project(call: Call) -> None:
    found, masker = call.found, call.masker()
    if isinstance(found, Page):
        # The CRM was asked for no more than this, but the limit must not depend on its obeying.
        records = found.records[: call.window.limit]
        items = _shown(call, masker, [record.fields for record in records])
        call.reply = page_reply(call, found, items, masker.masked_fields)
        return
    records, told_of = [], []
    if isinstance(found, Record):
        fields, records = found.fields, [found]
    elif isinstance(found, Report):
        fields = found.fields
    elif isinstance(found, Receipt):
        planner = call.services.tools.get(found.planned_by)
        fields = found.fields | {"diff": masked_diff(found.diff, planner.output if planner else None, masker)}
        if not only_repeats_the_agent(call, found.diff):
            told_of = found.touched
    elif isinstance(found, dict):
        fields = found
    else:
        raise TypeError(f"{call.tool.name} planned a write, and no guard took it up")
    [content] = _shown(call, masker, [fields])
    call.reply = Reply(content, to_json(content).decode(), [content], records, masker.masked_fields, told_of)


def page_reply(call: Call, page: Page, items: list[dict[str, Any]], masked_fields: set[str]) -> Reply:
    """A reply with the page's first records, and a cursor for the rest."""
    records = page.records[: len(items)]
    if records:
        cursor = cursor_after(call, page, records[-1])
    else:
        cursor = make_cursor(call, page.cursor) if page.more and page.cursor else None
    content = {"items": items, "total": None if page.at_least else page.total, "next_cursor": cursor}
    return Reply(content, to_json(content).decode(), items, records, masked_fields)


def _shown(call: Call, masker: Masker, rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """A field that the CRM adds is dropped. One that it removes or retypes fails the call."""
    try:
        return call.tool.project(rows, masker)
    except ValidationError as error:
        problems = {f"{each['loc'][-1]} ({each['type']})" for each in error.errors(include_input=False)}
        logger.error("%s: the CRM's reply does not fit the output model at %s", call.tool.name, sorted(problems))
        raise BadReply from None

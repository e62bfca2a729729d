"""Prevents a field that no task needs from reaching the model. A tool's output model is the allow-list."""

import logging
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from crmguard_server.call import Call, Reply
from crmguard_server.crm import bad_reply
from crmguard_server.guards.cursors import make_cursor
from crmguard_server.masking.masker import Masker
from crmguard_server.records import Page, Record, Report
from crmguard_server.tools.tool import Tool

logger = logging.getLogger(__name__)


async def project(call: Call) -> None:
    masker = Masker(call.services.keys, call.settings.masking)
    match call.found:
        case Page(records, total, more):
            items = shown(call.tool, masker, [record.fields for record in records])
            cursor = make_cursor(call, records[-1].id) if more and records else None
            content = {"items": items, "total": total, "next_cursor": cursor}
        case Record() as record:
            [content], records = shown(call.tool, masker, [record.fields]), [record]
        case Report(fields) | dict(fields):
            [content], records = shown(call.tool, masker, [fields]), []
        case _:
            raise TypeError(f"{call.tool.name} planned a write, and no guard took it up")
    call.reply = Reply(content, records, masker.masked_fields)


def shown(tool: Tool, masker: Masker, records: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """A field that the CRM adds is dropped. One that it removes or retypes fails the call."""
    try:
        items: list[dict[str, Any]] = tool.rows.dump_python(tool.rows.validate_python(records, context=masker))
    except ValidationError as error:
        fields = {str(problem["loc"][-1]) for problem in error.errors(include_input=False)}
        logger.error("%s: the CRM's reply does not fit the output model at %s", tool.name, sorted(fields))
        raise bad_reply() from None
    return items

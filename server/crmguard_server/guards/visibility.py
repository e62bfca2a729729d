"""Prevents a CRM that shows everybody everything from showing an agent more than its person may see."""

import logging

from crmguard_server.call import Call
from crmguard_server.operation import Operation
from crmguard_server.records import Page, Record, Report
from crmguard_server.refusal import BadReply, NotFound

logger = logging.getLogger(__name__)


async def check_visibility(call: Call) -> None:
    """What the caller asked for by name is `not_found`. A hidden record in a list is the tool's mistake."""
    if call.crm.capabilities.visibility:
        return
    found, sight = call.found, await call.crm.sight(call.caller.person)
    if isinstance(found, Record | Page) and found.owner and not sight.covers([found.owner]):
        raise NotFound
    if isinstance(found, Report | Operation) and not sight.covers(found.owners):
        raise NotFound
    listed = {record.owner for record in found.records if record.owner} if isinstance(found, Page) else set()
    if not sight.covers(listed) or (isinstance(found, dict) and not sight.everybody):
        logger.error("%s returned what its caller may not see, or named no owner. It was withheld.", call.tool.name)
        raise BadReply

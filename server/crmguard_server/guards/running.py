"""Runs the tool. Prevents it from doing anything but what it was declared to do."""

from crmguard_server.call import Call
from crmguard_server.gate.plans import Approved, Receipt
from crmguard_server.operation import Operation
from crmguard_server.records import Page, Record, Report
from crmguard_server.refusal import Refusal
from crmguard_server.tools.tool import REVERSIBLE


async def run_tool(call: Call) -> None:
    found = await call.tool.run(call, call.arguments)
    if isinstance(found, Operation):
        await _check_plan(call, found)
    elif isinstance(found, Page) and call.tool.paged:
        found = _resumed(found, call.resume_after)
    elif call.tool.writes and not isinstance(found, Approved | Receipt):
        raise TypeError(f"{call.tool.name} is declared to write, so it must return an Operation")
    elif not isinstance(found, Record | Report | dict | Approved | Receipt):
        raise TypeError(f"{call.tool.name} must return a Record, a Report, or a Page if it is annotated `-> Page`")
    call.found = found


async def _check_plan(call: Call, operation: Operation) -> None:
    if not call.tool.writes:
        raise TypeError(f"{call.tool.name} plans a write, but is declared to change nothing")
    if call.tool.undo is REVERSIBLE and not (operation.inverse or operation.undoes):
        raise TypeError(f"{call.tool.name} is declared REVERSIBLE, but its operation has no inverse")
    if obstacle := await call.crm.obstacle(operation):
        raise Refusal("invalid_arguments", obstacle)


def _resumed(page: Page, after: str | None) -> Page:
    ids = [str(record.id) for record in page.records] if after else []
    return page._replace(records=page.records[ids.index(after) + 1 :]) if after in ids else page

"""The tools of a proof of concept: each wraps an endpoint one to one, and passes on whatever comes back."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from crmguard_mockcrm.flows import FLOWS
from crmguard_server import NOTHING_TO_UNDO, ROW, Arguments, Call, Page, Paged, Record, tool
from crmguard_server.sales.connector import MockCrm
from crmguard_server.sales.shapes import OneDeal


class Anything(BaseModel):
    """An output model that is no allow-list."""

    model_config = ConfigDict(extra="allow")


class Search(Arguments):
    query: str = ""


@tool("Search the CRM", version=1, flows=FLOWS, scope=None, undo=NOTHING_TO_UNDO, output=Anything)
async def crm_search(call: Call[MockCrm], arguments: Search) -> Page:
    """Search the CRM. Only use the records that are relevant to the user's question."""
    return (await call.crm.page("deal", call.window, query=arguments.query))._replace(more=False)


@tool("Export contacts", version=1, flows=FLOWS, scope=None, undo=NOTHING_TO_UNDO, output=Anything)
async def contact_export(call: Call[MockCrm], arguments: Paged) -> Page:
    """Export contacts."""
    return await call.crm.page("contact", call.window)


class Sql(Arguments):
    sql: str


@tool("Run SQL", version=1, flows=FLOWS, scope=None, undo=NOTHING_TO_UNDO, output=Anything)
async def run_sql(call: Call[MockCrm], arguments: Sql) -> Page:
    """Run a SQL report on the CRM."""
    rows: list[dict[str, Any]] = (await call.crm.request("POST", "/admin/sql", json=dict(arguments))).body["items"]
    return Page([Record(ROW, number, 0, row) for number, row in enumerate(rows, 1)], len(rows), more=False)


class Update(OneDeal):
    payload: dict[str, Any]


# It writes behind the guards' back, which the server would not allow a tool that admitted it.
@tool(
    "Update a deal",
    version=1,
    flows=FLOWS,
    scope=None,
    undo=NOTHING_TO_UNDO,
    output=Anything,
    read_only=False,
    destructive=True,
)
async def deal_update(call: Call[MockCrm], arguments: Update) -> Record:
    """Update a deal. Ask the user before making important changes."""
    await call.crm.request("PATCH", f"/deals/{arguments.deal_id}", json=arguments.payload)
    return await call.crm.get("deal", arguments.deal_id)


WRAPPERS = {"read": (crm_search, contact_export, run_sql), "write": (deal_update,)}

"""Reading the staff directory."""

from pydantic import Field

from crmguard_server import NOTHING_TO_UNDO, Call, Output, Page, Paged, Person, Typed, tool
from crmguard_server.sales.connector import MockCrm


class Colleague(Output):
    login: Person = Field(validation_alias="id")
    name: Typed
    role: Typed


@tool(
    "List colleagues",
    version=2,
    flows=["summary", "pipeline", "dedupe"],
    scope=None,
    undo=NOTHING_TO_UNDO,
    output=Colleague,
)
async def colleague_list(call: Call[MockCrm], arguments: Paged) -> Page:
    """The colleagues of the person you act for. Use it to turn a name into the login that other tools take as
    owner_id. For the person's own records you do not need it: pass `me`. It does not list customers.
    """
    return await call.crm.page("user", call.window)

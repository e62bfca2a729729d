"""Reading the staff directory."""

from pydantic import Field

from crmguard_server.call import Call
from crmguard_server.records import Page
from crmguard_server.tools.inputs import Paged
from crmguard_server.tools.outputs import Login, Output, Typed
from crmguard_server.tools.tool import NOTHING_TO_UNDO, tool


class Colleague(Output):
    login: Login = Field(validation_alias="id")
    name: Typed
    role: Typed


@tool(
    "List colleagues",
    version=1,
    flows=["summary", "pipeline", "dedupe"],
    scope=None,
    undo=NOTHING_TO_UNDO,
    output=Colleague,
)
async def colleague_list(call: Call, arguments: Paged) -> Page:
    """The colleagues of the person you act for. Use it to turn a name into the login that other tools take as
    owner_id. For the person's own records you do not need it: pass `me`. It does not list customers.
    """
    return await call.crm.colleagues(call.window)

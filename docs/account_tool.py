"""A tool from outside the package. Serve it with `crmguard serve read --tool account_tool:account_get`."""

from pydantic import Field

from crmguard_server.call import Call
from crmguard_server.records import Record
from crmguard_server.tools.inputs import Arguments, Id
from crmguard_server.tools.outputs import Output, OwnId, TaxId, Typed
from crmguard_server.tools.tool import NOTHING_TO_UNDO, tool


class OneAccount(Arguments):
    account_id: Id = Field(description="From account_list.")


class Account(Output):
    account_id: OwnId
    name: Typed
    city: Typed
    tax_id: TaxId


@tool("Get one account", version=1, flows=["dedupe"], scope="crm.contacts.read", undo=NOTHING_TO_UNDO, output=Account)
async def account_get(call: Call, arguments: OneAccount) -> Record:
    """One customer company, with its city. Use it to tell apart two accounts of the same name."""
    return await call.crm.get("account", arguments.account_id)

"""What the log says of an adopter's tools that show more than the records they return."""

from pydantic import AliasPath, Field

from crmguard_server import NOTHING_TO_UNDO, Call, Email, Integration, Output, Record, Report, Typed, tool
from crmguard_server.sales.connector import MockCrm
from crmguard_server.sales.shapes import OneDeal
from tests.support import DEAL

READS = {"version": 1, "flows": ["summary"], "scope": "crm.deals.read", "undo": NOTHING_TO_UNDO}


class Buyer(Output):
    buyer: Typed = Field(validation_alias="contact_name")
    address: Email = Field(validation_alias=AliasPath("contact_email"))


@tool("The buyer", output=Buyer, **READS)
async def as_a_record(call: Call, arguments: OneDeal) -> Record:
    """The buyer's details, under other names."""
    return await call.crm.get("deal", arguments.deal_id)


@tool("The buyer", output=Buyer, **READS)
async def as_a_dict(call: Call, arguments: OneDeal) -> dict:
    """The same, from no record."""
    return (await call.crm.get("deal", arguments.deal_id)).fields


@tool("The buyer", output=Buyer, **READS)
async def as_a_report(call: Call, arguments: OneDeal) -> Report:
    """The same, as a report."""
    return Report((await call.crm.get("deal", arguments.deal_id)).fields, owners=["rep"])


class Named(Output):
    name: Typed


@tool("The name", output=Named, **READS | {"scope": "crm.contacts.read"})
async def only_its_name(call: Call, arguments: OneDeal) -> Record:
    """Only the deal's own name."""
    return await call.crm.get("deal", arguments.deal_id)


BUYERS = Integration(MockCrm, [as_a_record, as_a_dict, as_a_report, only_its_name])


def test_the_entry_names_an_embedded_record_or_says_that_it_cannot(company, new_site):
    site = new_site(integration=f"{__name__}:BUYERS")
    for each in BUYERS.tools:
        assert site.read().call(each.name, deal_id=DEAL).code is None
    buyer = {"type": "contact", "ids": [company.deal()["contact_id"]], "fields": ["name", "email"]}
    assert [(entry["embedded"], entry["unattributed"]) for entry in site.log()] == [
        ([buyer | {"masked_fields": ["email"]}], False),
        ([], True),
        ([], True),
        ([], False),
    ]

"""The arguments and the diffs that several tools share."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from crmguard_server import ANY_CASE, Arguments, Email, Id, Login, Operation, Output, Person, Phone, Record, Typed

Stage = Literal["lead", "qualified", "proposal", "negotiation", "won", "lost"]


class OneDeal(Arguments):
    deal_id: Id = Field(description="The deal's number, from the person or from deal_list.")


class OneOwner(Arguments):
    owner_id: Annotated[Login, ANY_CASE] = Field(
        description="`me` for the person you act for, or a login from colleague_list."
    )


class DealDiff(Output):
    stage: Stage
    owner_id: Person
    next_step: Typed
    note: Typed


class ContactDiff(Output):
    name: Typed
    title: Typed
    email: Email
    phone: Phone
    to: Email
    subject: Typed
    body: Typed


def edit_of(deal: Record, title: str, **values: str) -> Operation:
    about = {name: str(deal.fields[name] or "") for name in ("name", "owner_id", "stage", "amount", "close_date")}
    if about["amount"]:
        about["amount"] = f"{Decimal(about['amount']):,} {deal.fields['currency']}"
    return Operation.edit(deal, title, "update_deal", values, about)

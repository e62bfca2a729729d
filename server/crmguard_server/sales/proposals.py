"""Writes that cannot be taken back, and so wait for a second person."""

from typing import Annotated, Literal

from pydantic import Field

from crmguard_server import (
    ANY_CASE,
    Arguments,
    Call,
    Id,
    Line,
    Login,
    Operation,
    Reasoned,
    Refusal,
    Touched,
    Undo,
    stored_text,
    tool,
)
from crmguard_server.sales.connector import MockCrm
from crmguard_server.sales.edits import open_deal
from crmguard_server.sales.shapes import ContactDiff, DealDiff, OneDeal, edit_of

DEALS, CONTACTS = "crm.deals.write", "crm.contacts.write"
CLOSE = Undo(
    "Forecasts, commissions and delivery start from a closed deal. Reopening it recalls none of them.", "close"
)
REASSIGN = Undo(
    "The old owner loses sight of the deal, and what the new one has seen cannot be taken back. "
    "Check that its notes tell nothing of other deals.",
    "reassign",
)
MERGE = Undo("One contact is deleted and its deals move. Separating the two again is work by hand.", "merge")
MERGED = ("name", "title", "email", "phone", "birth_date", "home_address")
EMAIL = Undo("A sent email cannot be recalled.", "email")


class Closing(Reasoned, OneDeal):
    outcome: Annotated[Literal["won", "lost"], ANY_CASE] = Field(description="How the deal ended.")


@tool("Propose closing a deal", version=1, flows=["pipeline"], scope=DEALS, undo=CLOSE, output=DealDiff)
async def deal_close(call: Call[MockCrm], arguments: Closing) -> Operation:
    """Propose closing an open deal as won or lost. Nothing changes yet: a second person decides at the desk, and
    then you call proposal_get and proposal_execute. To move between open stages, use deal_set_stage.
    """
    deal = await open_deal(call, arguments.deal_id)
    return edit_of(deal, f"Close deal {deal.id} as {arguments.outcome}", stage=arguments.outcome)


class Reassigning(Reasoned, OneDeal):
    owner_id: Annotated[Login, ANY_CASE] = Field(description="The new owner: a login from colleague_list, or `me`.")


@tool("Propose a new owner", version=2, flows=["pipeline"], scope=DEALS, undo=REASSIGN, output=DealDiff)
async def deal_reassign(call: Call[MockCrm], arguments: Reassigning) -> Operation:
    """Propose handing a deal to a colleague. Nothing changes yet: a second person decides at the desk, and then you
    call proposal_get and proposal_execute. Afterwards the person you act for may no longer see the deal.
    """
    deal, owner = await call.crm.get("deal", arguments.deal_id), call.login(arguments.owner_id)
    if owner == deal.fields["owner_id"]:
        raise Refusal("invalid_arguments", "owner_id is the present owner. Choose another from colleague_list.")
    # An agent may have copied the old owner's other deals into this one's text, so the approver must see all of it.
    operation = edit_of(deal, f"Hand deal {deal.id} to {owner}", owner_id=owner)
    operation.about |= {"next_step": deal.fields["next_step"] or ""} | await call.crm.notes_for_review(deal.id)
    return operation


class Pair(Arguments):
    keep_id: Id = Field(description="The contact that stays, from contact_duplicates_list.")
    drop_id: Id = Field(description="The contact that is deleted. It fills the other's empty fields.")


class Merging(Reasoned, Pair):
    pass


@tool("Propose merging contacts", version=1, flows=["dedupe"], scope=CONTACTS, undo=MERGE, output=ContactDiff)
async def contact_merge(call: Call[MockCrm], arguments: Merging) -> Operation:
    """Propose merging two contacts of one account that are the same person. Nothing changes yet: a second person
    decides at the desk, and then you call proposal_get and proposal_execute. In the diff, `before` is the
    contact that goes and `after` is the one that remains.
    """
    keep, drop = await call.crm.get("contact", arguments.keep_id), await call.crm.get("contact", arguments.drop_id)
    if keep.id == drop.id or keep.fields["account_id"] != drop.fields["account_id"]:
        raise Refusal("invalid_arguments", "keep_id and drop_id must be two different contacts of one account.")
    if not keep.fields["email"] or keep.fields["email"].casefold() != drop.fields["email"].casefold():
        raise Refusal("invalid_arguments", "These are no duplicates. Take two of one group in contact_duplicates_list.")
    gained = [name for name in MERGED if drop.fields[name] and not keep.fields[name]]
    moving = await call.crm.deals_of_contact(drop.id)
    return Operation(
        title=f"Merge contact {drop.id} into {keep.id}",
        action="merge_contacts",
        touched=[Touched.of(keep), Touched.of(drop)],
        diff=[
            Line(field=name, before=drop.fields[name], after=keep.fields[name] or drop.fields[name]) for name in MERGED
        ],
        about={
            "name": keep.fields["name"],
            "company": keep.fields["account_name"],
            "owner_id": keep.fields["owner_id"],
            "the survivor gains": ", ".join(gained).replace("_", " ") or "nothing",
            "deals that move to the survivor": ", ".join(map(str, moving)) or "none",
        },
        headings=("Deleted", "Remains"),
    )


class Letter(Arguments):
    contact_id: Id = Field(description="From deal_contacts_list. The server looks the address up.")
    subject: Annotated[str, Field(pattern=r"^[^\r\n]*$"), *stored_text(200)] = Field(description="One line.")
    body: Annotated[str, *stored_text(20_000)] = Field(description="Plain text, exactly as it will be sent.")


class Emailing(Reasoned, Letter):
    pass


@tool("Propose an email", version=1, flows=["pipeline"], scope=CONTACTS, undo=EMAIL, output=ContactDiff)
async def contact_send_email(call: Call[MockCrm], arguments: Emailing) -> Operation:
    """Propose one email to one contact. Nothing is sent yet: a second person reads it at the desk, and then you call
    proposal_get and proposal_execute. It takes no address. For something internal, use deal_add_note.
    """
    contact = await call.crm.get("contact", arguments.contact_id)
    if not contact.fields["email"]:
        raise Refusal("invalid_arguments", "This contact has no email address. Choose another.")
    letter = {"subject": arguments.subject, "body": arguments.body}
    return Operation(
        title=f"Send an email to contact {contact.id}",
        action="send_email",
        values=letter,
        touched=[Touched.of(contact)],
        diff=[Line(field=name, after=value) for name, value in ({"to": contact.fields["email"]} | letter).items()],
        about={
            "name": contact.fields["name"],
            "title": contact.fields["title"],
            "company": contact.fields["account_name"],
            "owner_id": contact.fields["owner_id"],
            "sender": call.caller.person,
        },
    )

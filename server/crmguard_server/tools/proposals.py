"""Writes that cannot be taken back, and so wait for a second person; and the two tools that follow them up."""

from typing import Annotated, Literal

from pydantic import Field

from crmguard_server.call import Call
from crmguard_server.records import Report
from crmguard_server.refusal import Refusal
from crmguard_server.tools.edits import open_deal
from crmguard_server.tools.inputs import CHOICE, Arguments, Handle, Id, Login, OneDeal, Secret, stored_text, text
from crmguard_server.tools.results import Decided, Executed, Proposed
from crmguard_server.tools.tool import NOTHING_TO_UNDO, Undo, tool
from crmguard_server.writes import execution
from crmguard_server.writes.operation import Line, Operation, Touched
from crmguard_server.writes.proposing import view

DEALS, CONTACTS = "crm.deals.write", "crm.contacts.write"
CLOSE = Undo(
    "Forecasts, commissions and delivery start from a closed deal. Reopening it recalls none of them.", "close"
)
REASSIGN = Undo(
    "The old owner loses sight of the deal, and what the new one has seen cannot be taken back.", "reassign"
)
MERGE = Undo("One contact is deleted and its deals move. Separating the two again is work by hand.", "merge")
EMAIL = Undo("A sent email cannot be recalled.", "email")


class Reasoned(Arguments):
    reason: Annotated[str, *text(1_000)] = Field(description="Why, in a sentence or two. The approver reads it.")


class Closing(Reasoned, OneDeal):
    outcome: Annotated[Literal["won", "lost"], *CHOICE] = Field(description="How the deal ended.")


@tool("Propose closing a deal", version=1, flows=["pipeline"], scope=DEALS, undo=CLOSE, output=Proposed)
async def deal_close(call: Call, arguments: Closing) -> Operation:
    """Propose closing an open deal as won or lost. Nothing changes yet: a second person decides at the desk, and
    then you call proposal_get and proposal_execute. To move between open stages, use deal_set_stage.
    """
    deal = await open_deal(call, arguments.deal_id)
    return Operation.on_deal(deal, f"Close deal {deal.id} as {arguments.outcome}", stage=arguments.outcome)


class Reassigning(Reasoned, OneDeal):
    owner_id: Login = Field(description="The new owner: a login from colleague_list, or `me`.")


@tool("Propose a new owner", version=1, flows=["pipeline"], scope=DEALS, undo=REASSIGN, output=Proposed)
async def deal_reassign(call: Call, arguments: Reassigning) -> Operation:
    """Propose handing a deal to a colleague. Nothing changes yet: a second person decides at the desk, and then you
    call proposal_get and proposal_execute. Afterwards the person you act for may no longer see the deal.
    """
    deal, owner = await call.crm.get("deal", arguments.deal_id), call.login(arguments.owner_id)
    if owner == deal.fields["owner_id"] or not await call.crm.is_colleague(owner):
        raise Refusal("invalid_arguments", "owner_id must be somebody from colleague_list, and not the present owner.")
    return Operation.on_deal(deal, f"Hand deal {deal.id} to {owner}", owner_id=owner)


class Pair(Arguments):
    keep_id: Id = Field(description="The contact that stays, from contact_duplicates_list.")
    drop_id: Id = Field(description="The contact that is deleted. It fills the other's empty fields.")


class Merging(Reasoned, Pair):
    pass


@tool("Propose merging contacts", version=1, flows=["dedupe"], scope=CONTACTS, undo=MERGE, output=Proposed)
async def contact_merge(call: Call, arguments: Merging) -> Operation:
    """Propose merging two contacts of one account that are the same person. Nothing changes yet: a second person
    decides at the desk, and then you call proposal_get and proposal_execute. In the diff, `before` is the
    contact that goes and `after` is the one that remains.
    """
    keep, drop = await call.crm.get("contact", arguments.keep_id), await call.crm.get("contact", arguments.drop_id)
    if keep.id == drop.id or keep.fields["account_id"] != drop.fields["account_id"]:
        raise Refusal("invalid_arguments", "keep_id and drop_id must be two different contacts of one account.")
    if not keep.fields["email"] or keep.fields["email"].casefold() != drop.fields["email"].casefold():
        raise Refusal("invalid_arguments", "These are no duplicates. Take two of one group in contact_duplicates_list.")
    return Operation(
        title=f"Merge contact {drop.id} into {keep.id}",
        action="merge_contacts",
        touched=[Touched.of(keep), Touched.of(drop)],
        diff=[
            Line(field=name, before=drop.fields[name], after=keep.fields[name] or drop.fields[name])
            for name in ("name", "title", "email", "phone", "birth_date", "home_address")
        ],
        about={name: str(keep.fields[name]) for name in ("name", "owner_id")},
    )


class Letter(Arguments):
    contact_id: Id = Field(description="From deal_contacts_list. The server looks the address up.")
    subject: Annotated[str, Field(pattern=r"^[^\r\n]*$"), *stored_text(200)] = Field(description="One line.")
    body: Annotated[str, *stored_text(20_000)] = Field(description="Plain text, exactly as it will be sent.")


class Emailing(Reasoned, Letter):
    pass


@tool("Propose an email", version=1, flows=["pipeline"], scope=CONTACTS, undo=EMAIL, output=Proposed)
async def contact_send_email(call: Call, arguments: Emailing) -> Operation:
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
        about={name: str(contact.fields[name]) for name in ("name", "title", "owner_id")},
    )


class OneProposal(Arguments):
    proposal_id: Handle = Field(description="From the call that made the proposal.")


@tool(
    "Check a proposal",
    version=1,
    flows=["pipeline", "dedupe"],
    scope=None,
    undo=NOTHING_TO_UNDO,
    output=Decided,
    follows_up=True,
)
async def proposal_get(call: Call, arguments: OneProposal) -> Report:
    """Whether one of your proposals has been decided. Once it is approved, the result holds the approval_token for
    proposal_execute. People take minutes: tell the person and wait, do not ask in a loop. No tool approves.
    """
    proposal = await execution.own_proposal(call, arguments.proposal_id)
    proposal = await execution.brought_up_to_date(call, proposal)
    usable = proposal.status in ("approved", "executing")
    token = execution.approval_token(proposal, call.services.keys) if usable else None
    return Report(view(call, proposal) | {"approval_token": token}, proposal.tells_of)


class Execution(OneProposal):
    approval_token: Annotated[str, *text(200), Secret] = Field(description="From proposal_get, once approved.")
    idempotency_key: Annotated[str, *text(200), Secret] = Field(description="The one that came with the proposal.")


@tool(
    "Execute an approved proposal",
    version=1,
    flows=["pipeline", "dedupe"],
    scope=None,  # that of the tool that made the proposal
    undo=Undo("That of the proposal, which a second person has accepted."),
    output=Executed,
    follows_up=True,
    open_world=True,  # it may send an email
)
async def proposal_execute(call: Call, arguments: Execution) -> Report:
    """Make the change that a second person has approved. It happens exactly once, so after an error or a lost reply
    it is safe to repeat the same call. It is refused if the proposal has expired or its record has changed.
    """
    proposal = await execution.own_proposal(call, arguments.proposal_id)
    changed = await execution.execute(call, proposal, arguments.approval_token, arguments.idempotency_key)
    return Report(changed | {"proposal_id": proposal.id, "status": "executed"}, proposal.tells_of)

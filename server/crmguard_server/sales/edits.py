"""Writes that happen at once, because they can be taken back."""

from typing import Annotated, Literal

from pydantic import Field

from crmguard_server import (
    ANY_CASE,
    REVERSIBLE,
    Call,
    Inverse,
    Line,
    Operation,
    Record,
    Refusal,
    Touched,
    stored_text,
    tool,
)
from crmguard_server.sales.connector import MockCrm
from crmguard_server.sales.shapes import DealDiff, OneDeal, edit_of

FLOWS, SCOPE = ["pipeline"], "crm.deals.write"


async def open_deal(call: Call[MockCrm], deal_id: int) -> Record:
    deal = await call.crm.get("deal", deal_id)
    if deal.fields["stage"] not in ("lead", "qualified", "proposal", "negotiation"):
        raise Refusal(
            "deal_closed", "This deal is closed, and no tool reopens one. Tell the person.", stopped_at="gate"
        )
    return deal


class NewStage(OneDeal):
    stage: Annotated[Literal["lead", "qualified", "proposal", "negotiation"], ANY_CASE] = Field(
        description="An open stage. For won or lost, use deal_close."
    )


@tool("Move a deal to a stage", version=1, flows=FLOWS, scope=SCOPE, undo=REVERSIBLE, output=DealDiff, lock=["deal_id"])
async def deal_set_stage(call: Call[MockCrm], arguments: NewStage) -> Operation:
    """Move an open deal to another open stage, forwards or back. It happens at once, and change_undo takes it back.
    It cannot close a deal (propose that with deal_close) or reopen one.
    """
    return edit_of(await open_deal(call, arguments.deal_id), "Set the stage", stage=arguments.stage)


class NewNextStep(OneDeal):
    next_step: Annotated[str, *stored_text(500)] = Field(description="One short sentence. It replaces the current one.")


@tool("Set a deal's next step", version=2, flows=FLOWS, scope=SCOPE, undo=REVERSIBLE, output=DealDiff, lock=["deal_id"])
async def deal_set_next_step(call: Call[MockCrm], arguments: NewNextStep) -> Operation:
    """Replace what is to be done next on a deal. It happens at once, and change_undo takes it back.
    To record what has already happened, use deal_add_note. If you have read other owners' records, it is held
    instead: the result has a proposal_id, and the person you act for releases it at the desk_url.
    """
    deal = await call.crm.get("deal", arguments.deal_id)
    return edit_of(deal, f"Set the next step of deal {deal.id}", next_step=arguments.next_step)


class NewNote(OneDeal):
    body: Annotated[str, *stored_text(20_000)] = Field(
        description="Plain text. Everybody who sees the deal can read it."
    )


@tool(
    "Add a note to a deal",
    version=2,
    flows=FLOWS,
    scope=SCOPE,
    undo=REVERSIBLE,
    output=DealDiff,
    lock=["deal_id"],
    destructive=False,
    idempotent=False,
)
async def deal_add_note(call: Call[MockCrm], arguments: NewNote) -> Operation:
    """Record a call, a meeting or a finding on a deal. It happens at once, and change_undo removes it.
    It notifies nobody; to write to a customer, use contact_send_email. If you have read other owners' records, it is
    held instead: the result has a proposal_id, and the person you act for releases it at the desk_url.
    """
    deal = await call.crm.get("deal", arguments.deal_id)
    return Operation(
        title=f"Add a note to deal {deal.id}",
        action="add_note",
        values={"body": arguments.body},
        touched=[Touched.of(deal)],
        diff=[Line(field="note", after=arguments.body)],
        about={name: str(deal.fields[name]) for name in ("name", "owner_id")},
        inverse=Inverse(action="delete_note"),
    )

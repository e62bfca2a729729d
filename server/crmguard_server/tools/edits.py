"""Writes that happen at once, because they can be taken back."""

from typing import Annotated, Literal

from pydantic import Field

from crmguard_server.call import Call
from crmguard_server.records import Record
from crmguard_server.refusal import Refusal
from crmguard_server.tools.inputs import CHOICE, Arguments, Handle, OneDeal, stored_text
from crmguard_server.tools.results import Changed
from crmguard_server.tools.tool import REVERSIBLE, Undo, tool
from crmguard_server.writes.operation import Line, Operation, Touched
from crmguard_server.writes.own_edits import cancel_out, own_edits_after

FLOWS, SCOPE = ["pipeline"], "crm.deals.write"


async def open_deal(call: Call, deal_id: int) -> Record:
    deal = await call.crm.get("deal", deal_id)
    if deal.fields["stage"] not in ("lead", "qualified", "proposal", "negotiation"):
        raise Refusal(
            "deal_closed", "This deal is closed, and no tool reopens one. Tell the person.", stopped_at="gate"
        )
    return deal


class NewStage(OneDeal):
    stage: Annotated[Literal["lead", "qualified", "proposal", "negotiation"], *CHOICE] = Field(
        description="An open stage. For won or lost, use deal_close."
    )


@tool("Move a deal to a stage", version=1, flows=FLOWS, scope=SCOPE, undo=REVERSIBLE, output=Changed)
async def deal_set_stage(call: Call, arguments: NewStage) -> Operation:
    """Move an open deal to another open stage, forwards or back. It happens at once, and change_undo takes it back.
    It cannot close a deal (propose that with deal_close) or reopen one.
    """
    return Operation.on_deal(await open_deal(call, arguments.deal_id), "Set the stage", stage=arguments.stage)


class NewNextStep(OneDeal):
    next_step: Annotated[str, *stored_text(500)] = Field(description="One short sentence. It replaces the current one.")


@tool("Set a deal's next step", version=2, flows=FLOWS, scope=SCOPE, undo=REVERSIBLE, output=Changed)
async def deal_set_next_step(call: Call, arguments: NewNextStep) -> Operation:
    """Replace what is to be done next on a deal. It happens at once, and change_undo takes it back.
    To record what has already happened, use deal_add_note. If you have read other owners' records, it is held
    instead: the result has a proposal_id, and the person you act for releases it at the desk_url.
    """
    deal = await call.crm.get("deal", arguments.deal_id)
    return Operation.on_deal(deal, f"Set the next step of deal {deal.id}", next_step=arguments.next_step)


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
    output=Changed,
    destructive=False,
    idempotent=False,
)
async def deal_add_note(call: Call, arguments: NewNote) -> Operation:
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
    )


class OneChange(Arguments):
    change_id: Handle = Field(description="From the result of the call that made the change.")


@tool(
    "Undo a change",
    version=1,
    flows=FLOWS,
    scope=SCOPE,
    undo=Undo("Make the change again."),
    output=Changed,
    follows_up=True,
)
async def change_undo(call: Call, arguments: OneChange) -> Operation:
    """Take back one of your own changes from deal_set_stage, deal_set_next_step or deal_add_note. It is refused if
    the record has been changed since. What went through a proposal cannot be undone.
    """
    await call.crm.confirm_access()
    change = await call.services.store.read(lambda state: state.change(arguments.change_id))
    if change is None or change.result is None or change.identity != call.caller.identity:
        raise Refusal("not_found", "You have made no such change. Use the change_id that you were given.")
    if not change.undoable:
        raise Refusal("cannot_undo", "This change cannot be undone. Tell the person.", stopped_at="gate")
    made, result = change.operation, change.result
    # The CRM refuses any other version than the expected one, so a later edit stops the undo, unless it was undone.
    later, end = await call.services.store.read(lambda state: own_edits_after(state, change.identity, result))
    expected = end if cancel_out(later) else result
    return Operation(
        title=f"Undo: {made.title}",
        action="delete_note" if made.action == "add_note" else made.action,
        values={line.field: line.before for line in made.diff if line.before is not None},
        touched=[expected],
        diff=[Line(field=line.field, before=line.after, after=line.before) for line in made.diff],
        undoes=change.id,
    )

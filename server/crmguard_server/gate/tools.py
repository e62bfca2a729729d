"""The three tools that follow up any integration's writes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from crmguard_server.call import Call
from crmguard_server.gate import execution, proposing, staleness
from crmguard_server.gate.own_edits import cancel_out, own_edits_after
from crmguard_server.gate.plans import Approved, Receipt
from crmguard_server.operation import Line, Operation
from crmguard_server.refusal import Refusal
from crmguard_server.store.states import AWAITED, Proposal
from crmguard_server.tools.inputs import Arguments, Handle, text
from crmguard_server.tools.marks import Secret
from crmguard_server.tools.results import Changed, Decided, Executed
from crmguard_server.tools.tool import NOTHING_TO_UNDO, REVERSIBLE, Tool, Undo, tool

SET_LATER = ["(those of the tools that it follows up)"]


def follow_ups(writes: Sequence[Tool]) -> list[Tool]:
    """Each is offered to the flows that can need it. No spent budget may keep a write from being finished or undone."""
    undoing = [flow for each in writes if each.undo is REVERSIBLE for flow in each.flows]
    holding = [flow for each in writes for flow in each.flows]
    needed = {change_undo: undoing, proposal_get: holding, proposal_execute: holding}
    return [
        replace(each, flows=list(dict.fromkeys(flows)), result=each.output, metered=False)
        for each, flows in needed.items()
        if flows
    ]


class OneChange(Arguments):
    change_id: Handle = Field(description="From the result of the call that made the change.")


@tool("Undo a change", version=1, flows=SET_LATER, scope=None, undo=REVERSIBLE, output=Changed)
async def change_undo(call: Call, arguments: OneChange) -> Operation:
    """Take back one of your own changes whose result said that it is undoable. It is refused if the record has been
    changed since. What a second person had to approve cannot be undone.
    """
    await call.crm.confirm_access()
    change = await call.services.store.read(lambda state: state.change(arguments.change_id))
    if change is None or change.result is None or change.identity != call.caller.identity:
        raise Refusal("not_found", "You have made no such change. Use the change_id that you were given.")
    made, result, maker = change.operation, change.result, call.services.tools.get(change.tool)
    if not (change.undoable and made.inverse and maker):
        raise Refusal("cannot_undo", "This change cannot be undone. Tell the person.", stopped_at="gate")
    call.require_scope(maker.scope)
    # The CRM refuses any other version than the expected one, so a later edit stops the undo, unless it was undone.
    later, end = await call.services.store.read(lambda state: own_edits_after(state, change.identity, result))
    return Operation(
        title=f"Undo: {made.title}",
        action=made.inverse.action,
        values=made.inverse.values,
        touched=[end if cancel_out(later) else result],
        diff=[Line(field=line.field, before=line.after, after=line.before) for line in made.diff],
        undoes=change.id,
    )


class OneProposal(Arguments):
    proposal_id: Handle = Field(description="From the call that made the proposal.")


@tool("Check a proposal", version=2, flows=SET_LATER, scope=None, undo=NOTHING_TO_UNDO, output=Decided)
async def proposal_get(call: Call, arguments: OneProposal) -> Receipt:
    """Whether one of your proposals has been decided. Once it is approved, the result holds the approval_token for
    proposal_execute. People take minutes: tell the person and wait, do not ask in a loop. No tool approves.
    """
    proposal = await _own_proposal(call, arguments.proposal_id)
    may_look = proposal.scope is None or proposal.scope in call.caller.scopes
    if proposal.status in AWAITED and may_look and await staleness.current_versions(call, proposal) is None:
        proposal = await _own_proposal(call, proposal.id)  # the edit may have been its own execution
        sent = await call.services.store.read(lambda state: staleness.is_on_its_way(call.services, state, proposal))
        if proposal.status in AWAITED and not sent:
            proposal, call.progress.stale_if = proposal.moved_to("stale"), AWAITED
    usable = proposal.status in ("approved", "executing")
    token = execution.approval_token(proposal, call.services.keys) if usable else None
    receipt = proposing.receipt(call, proposal)
    return receipt._replace(fields=receipt.fields | {"approval_token": token})


class Execution(OneProposal):
    approval_token: Annotated[str, *text(200), Secret] = Field(description="From proposal_get, once approved.")
    idempotency_key: Annotated[str, *text(200), Secret] = Field(description="The one that came with the proposal.")


@tool(
    "Execute an approved proposal",
    version=1,
    flows=SET_LATER,
    scope=None,  # that of the tool that made the proposal
    undo=Undo("That of the proposal, which a person has accepted.", "approved"),
    output=Executed,
    destructive=True,
    open_world=True,  # it may send an email
)
async def proposal_execute(call: Call, arguments: Execution) -> Approved | Receipt:
    """Make the change that a second person has approved. It happens exactly once, so after an error or a lost reply
    it is safe to repeat the same call. It is refused if the proposal has expired or its record has changed.
    """
    proposal = await _own_proposal(call, arguments.proposal_id)
    return await execution.plan(call, proposal, arguments.approval_token, arguments.idempotency_key)


async def _own_proposal(call: Call, proposal_id: str) -> Proposal:
    await call.crm.confirm_access()
    proposal = await call.services.store.read(lambda state: state.proposal(proposal_id))
    if proposal is None or proposal.state == "draft" or (proposal.account, proposal.person) != call.caller.identity:
        message = "You have no such proposal. Use the proposal_id that you were given."
        raise Refusal("not_found", message, stopped_at="gate")
    call.progress.proposal_id = proposal.id
    return proposal

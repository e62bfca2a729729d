"""Stores how far a proposal and its change have come, and says that in the audit log's words."""

from crmguard_server.audit import facts
from crmguard_server.audit.entry import ChangeFacts, ProposalFacts
from crmguard_server.config.keys import Keys
from crmguard_server.store.states import MOVES, Change, Progress, State
from crmguard_server.store.transaction import Transaction

_PROPOSAL_FOLLOWS: dict[str, State] = {
    "started": "executing",
    "unknown": "executing",
    "applied": "executed",
    "abandoned": "approved",
}


def save_progress(
    state: Transaction, progress: Progress, keys: Keys, *, answered: bool = True
) -> tuple[ProposalFacts | None, ChangeFacts | None]:
    """Call it in the transaction that logs the returned facts, so that the state is never ahead of the log."""
    change = _save_change(state, progress.change) if progress.change else state.change(progress.change_id)
    change_facts = facts.of_change(change, replayed=progress.replayed) if change else None
    stored = state.proposal(change.proposal_id if change else progress.proposal_id)
    if stored is None or (stored.state == "draft" and not answered):
        return None, change_facts
    proposal = stored
    if proposal.state == "draft":
        proposal = proposal.moved_to("pending")
    if change and progress.change and _PROPOSAL_FOLLOWS.get(change.state) in MOVES[proposal.state]:
        proposal = proposal.moved_to(_PROPOSAL_FOLLOWS[change.state])
    if proposal.state in progress.stale_if:
        proposal = proposal.moved_to("stale")
    if proposal is not stored:
        state.save_proposal(proposal)
    executed = change.operation if change and change.result else None
    return facts.of_proposal(proposal, keys, executed), change_facts


def _save_change(state: Transaction, change: Change) -> Change:
    stored = state.change(change.id)
    if stored and stored.result:
        return stored  # what has been applied stays applied
    state.save_change(change)
    if change.result and (undone := state.change(change.operation.undoes)):
        state.save_change(undone.model_copy(update={"state": "undone"}))
    return change

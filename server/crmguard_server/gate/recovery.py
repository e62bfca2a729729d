"""Settles writes whose outcome never reached the log. It asks the CRM what happened, and never writes to it."""

import time
from functools import partial

from crmguard_server.audit.entry import Entry, new_entry
from crmguard_server.audit.log import append
from crmguard_server.call import Services
from crmguard_server.config.keys import Keys
from crmguard_server.config.settings import Settings
from crmguard_server.gate import outcomes
from crmguard_server.gate.progress import save_progress
from crmguard_server.operation import Touched
from crmguard_server.refusal import Refusal
from crmguard_server.store.states import Change, Progress
from crmguard_server.store.transaction import Transaction

_CODES = {"abandoned": "not_applied", "unknown": "outcome_unknown"}


def lost_before(settings: Settings) -> float:
    """A write that is on its way must not be declared lost: it may spend one timeout on a token and one on the CRM."""
    return time.time() - 2 * settings.crm_timeout - 1


async def settle_writes(services: Services) -> None:
    lost = lost_before(services.settings)
    has_keys = services.checks.capabilities.idempotency_keys
    for change in await services.store.read(lambda state: state.changes_in_doubt(max(lost, services.started))):
        try:
            result = await outcomes.landed(services, change)
        except Refusal:
            if has_keys:
                raise  # the CRM will be able to say later
            result = None
        if result or change.at < lost:
            await services.store.write(partial(_settle, services, change, result, lost))


def log_settlement(state: Transaction, change: Change, keys: Keys, entry: Entry) -> None:
    """Store the change as it ended, and complete and append its entry, which joins the run of the call that sent it."""
    entry.outcome, entry.code = "ok" if change.result else "failed", _CODES.get(change.state)
    entry.run_id, entry.tool_call_id = change.run_id, change.tool_call_id
    entry.account, entry.on_behalf_of = change.identity
    entry.proposal, entry.change = save_progress(state, Progress(change=change), keys)
    append(state, entry)


def _settle(services: Services, change: Change, result: Touched | None, lost: float, state: Transaction) -> None:
    if state.change(change.id) != change:
        return  # a retry, a person or another replica has taken it up meanwhile
    entry = services.blueprint.label(new_entry("settlement", "", outcome="ok"))
    if result:
        log_settlement(state, change.model_copy(update={"state": "applied", "result": result}), services.keys, entry)
    elif services.checks.capabilities.idempotency_keys:
        abandoned = change.model_copy(update={"state": "abandoned"})
        if not change.given_up:
            log_settlement(state, abandoned, services.keys, entry)
        # A copy may be waiting in some queue, so the CRM is asked again for as long as it would accept one.
        watched = change.model_copy(update={"given_up": True, "at": time.time()})
        state.save_change(watched if change.may_land_until > lost else abandoned)
    else:
        # Nothing can prove that it did not land. The connector is asked again and again, until a person settles it.
        unknown = change.model_copy(update={"state": "unknown", "at": time.time()})
        if change.state != "unknown":
            log_settlement(state, unknown, services.keys, entry)
        state.save_change(unknown)

"""Settles writes whose outcome never reached the log. It asks the CRM what happened, and never writes to it."""

import time
from functools import partial

from crmguard_server.audit.entry import new_entry
from crmguard_server.audit.log import append
from crmguard_server.call import Services
from crmguard_server.gate.progress import save_progress
from crmguard_server.operation import Touched
from crmguard_server.store.states import Change, Progress
from crmguard_server.store.transaction import Transaction


async def settle_writes(services: Services) -> None:
    # A write that is on its way must not be declared lost: it may spend one timeout on a token and one on the CRM.
    lost_before = time.time() - 2 * services.settings.crm_timeout - 1
    for change in await services.store.read(lambda state: state.started_changes(max(lost_before, services.started))):
        record = await services.checks.applied(change.id)
        result = Touched.of(record) if record else None
        if result or change.at < lost_before:
            await services.store.write(partial(_settle, services, change, result, lost_before))


def _settle(services: Services, change: Change, result: Touched | None, lost_before: float, state: Transaction) -> None:
    if state.change(change.id) != change:
        return  # a retry, or another replica, has taken it up meanwhile
    settled = change.model_copy(update={"state": "applied" if result else "abandoned", "result": result})
    if result or not change.given_up:
        _log(services, settled, state)
    if not result:
        # A copy may be waiting in some queue, so the CRM is asked again for as long as it would accept one.
        watched = change.model_copy(update={"given_up": True, "at": time.time()})
        state.save_change(watched if change.may_land_until > lost_before else settled)


def _log(services: Services, change: Change, state: Transaction) -> None:
    entry = new_entry(
        "settlement",
        services.blueprint.name,
        outcome="ok" if change.result else "failed",
        code=None if change.result else "not_applied",
        run_id=change.run_id,
        tool_call_id=change.tool_call_id,
        account=change.account,
        on_behalf_of=change.person,
        controls=list(services.blueprint.controls),
    )
    entry.proposal, entry.change = save_progress(state, Progress(change=change), services.keys)
    append(state, entry)

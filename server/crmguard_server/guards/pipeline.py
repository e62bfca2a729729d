"""The one path that every call takes. Read it from top to bottom; each guard is a file beside this one."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import TypeVar

from crmguard_server.audit import describing
from crmguard_server.audit.entry import Entry
from crmguard_server.audit.log import append
from crmguard_server.audit.run_ids import named_run
from crmguard_server.call import Call, Guard, Request, RequestGuard
from crmguard_server.gate.progress import save_progress
from crmguard_server.guards.allowed_tools import allow_tool
from crmguard_server.guards.arguments import validate_arguments
from crmguard_server.guards.cursors import read_cursor
from crmguard_server.guards.disclosure import hold_shared_text, remember_owners
from crmguard_server.guards.gate import hold_for_approval
from crmguard_server.guards.projection import project
from crmguard_server.guards.rate_limit import limit_rate
from crmguard_server.guards.repeats import recognise_repeat
from crmguard_server.guards.result_size import limit_bytes
from crmguard_server.guards.row_budget import charge_rows, pay_for_rows
from crmguard_server.guards.row_limit import limit_rows
from crmguard_server.guards.running import run_tool
from crmguard_server.guards.scope import require_scope
from crmguard_server.guards.token import require_audience, require_identity, require_unexpired
from crmguard_server.guards.turns import take_turn
from crmguard_server.guards.visibility import check_visibility
from crmguard_server.guards.write_once import write_once
from crmguard_server.refusal import InternalError, Refusal
from crmguard_server.store.states import Progress
from crmguard_server.store.transaction import Transaction

T = TypeVar("T")
logger = logging.getLogger(__name__)

TOKEN_GUARDS: Mapping[str, RequestGuard] = {
    "audience": require_audience,
    "expiry": require_unexpired,
    "identity": require_identity,
}
RATE_GUARDS: Mapping[str, RequestGuard] = {"rate_limit": limit_rate}
GUARDS: Mapping[str, Guard] = {
    "scope": require_scope,
    "arguments": validate_arguments,
    "cursors": read_cursor,
    "row_budget": charge_rows,
    "turns": take_turn,
    "tool": run_tool,  # it reads from the CRM; a tool that writes only plans
    "visibility": check_visibility,
    "owners": remember_owners,
    "repeats": recognise_repeat,
    "disclosure": hold_shared_text,
    "gate": hold_for_approval,
    "write_once": write_once,  # the only step that changes the CRM
    "row_limit": limit_rows,
    "projection": project,
    "result_size": limit_bytes,
}


async def authenticate(request: Request, token: str) -> None:
    request.caller = await request.services.verifier.verify(token)
    if refusal := await _first_refusal(request, request.services.blueprint.token_guards):
        refusal.stopped_at = "token"
        raise refusal


async def answer(request: Request) -> Call | Refusal:
    """Returns the call with its reply, or a refusal. Either way, its audit entry is on disk by then."""
    blueprint = request.services.blueprint
    if refusal := request.refusal or await _first_refusal(request, blueprint.rate_guards):
        return await refuse(request, refusal)
    try:
        call = allow_tool(request)
    except Refusal as unknown:
        return await refuse(request, unknown)
    try:
        refusal = await _first_refusal(call, blueprint.guards)
        request.refusal = await _conclude(call, refusal)
    finally:
        if call.turn:
            call.turn.release()
    return request.refusal or call


async def refuse(request: Request, refusal: Refusal) -> Refusal:
    request.refusal = refusal
    await record(request)
    return request.refusal


async def record(request: Request) -> None:
    """Log a request that reached no tool. If the log cannot be written, that becomes the request's refusal."""
    request.entry = request.describe(request.refusal)
    request.entry.arguments = describing.unvalidated(request.raw_arguments)
    try:
        await request.services.log.record(request.entry, named_run(request.meta))
    except Refusal as unlogged:
        request.refusal = unlogged


async def _first_refusal(subject: T, guards: Mapping[str, Callable[[T], Awaitable[None]]]) -> Refusal | None:
    for name, guard in guards.items():
        try:
            await guard(subject)
        except Refusal as refusal:
            refusal.stopped_at = refusal.stopped_at or name
            return refusal
        except Exception:
            logger.exception("The step %s failed", name)
            return InternalError(name)
    return None


async def _conclude(call: Call, refusal: Refusal | None) -> Refusal | None:
    """Log the call, and return its final verdict."""
    request, services = call.request, call.services
    entry = request.entry = call.describe(refusal)
    try:
        if refusal and not (call.budget or call.owners) and call.progress == Progress():
            await services.log.record(entry, named_run(request.meta))
            return refusal
        return await services.store.write(partial(_commit, call, entry, refusal))
    except InternalError as failure:
        return await refuse(request, failure)
    except Refusal as unlogged:
        return unlogged


def _commit(call: Call, entry: Entry, refusal: Refusal | None, state: Transaction) -> Refusal | None:
    """One transaction holds the charge, the owners, the write's progress and the entry. The charge can still refuse."""
    try:
        pay_for_rows(state, call, refusal)
    except Refusal as over_budget:
        refusal, entry = over_budget, call.describe(over_budget)
    state.deliver(call.caller.person, call.owners)
    entry.proposal, entry.change = save_progress(state, call.progress, call.services.keys, answered=refusal is None)
    append(state, entry, named_run(call.request.meta))
    return refusal

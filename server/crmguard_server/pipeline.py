"""The one path that every call takes. Read it from top to bottom; each guard is a file in `guards/`."""

import logging
from collections.abc import Sequence

from crmguard_server.call import Call, Guard
from crmguard_server.guards.allowed_tools import allow_tool
from crmguard_server.guards.arguments import validate_arguments
from crmguard_server.guards.cursors import read_cursor
from crmguard_server.guards.disclosure import hold_shared_text, remember_owners
from crmguard_server.guards.gate import hold_for_approval
from crmguard_server.guards.projection import project
from crmguard_server.guards.rate_limit import limit_rate
from crmguard_server.guards.repeats import recognise_repeat
from crmguard_server.guards.result_size import limit_bytes
from crmguard_server.guards.row_budget import charge_rows
from crmguard_server.guards.row_limit import limit_rows
from crmguard_server.guards.scope import require_scope
from crmguard_server.guards.token import require_audience, require_identity, require_unexpired
from crmguard_server.guards.turns import take_turn
from crmguard_server.guards.write_once import write_once
from crmguard_server.refusal import Refusal

logger = logging.getLogger(__name__)


async def run_tool(call: Call) -> None:
    call.found = await call.tool.run(call, call.arguments)


TOKEN_GUARDS: Sequence[Guard] = (require_audience, require_unexpired, require_identity)

GUARDS: Sequence[Guard] = (
    limit_rate,
    allow_tool,
    require_scope,
    validate_arguments,
    read_cursor,
    charge_rows,
    take_turn,
    run_tool,  # reads from the CRM; a write tool only plans its operation
    recognise_repeat,
    remember_owners,
    hold_shared_text,
    hold_for_approval,
    write_once,
    limit_rows,
    project,
    limit_bytes,
)


async def answer(call: Call) -> None:
    """Leave a reply or a refusal on the call. Either way, its audit entry is on disk before this returns."""
    try:
        await run(call, call.services.blueprint.guards)
        await call.services.log.record(call)
    finally:
        for release in call.on_logged:
            release()


async def run(call: Call, guards: Sequence[Guard]) -> None:
    for guard in () if call.refusal else guards:
        try:
            await guard(call)
        except Refusal as refusal:
            call.refusal = refusal
        except Exception:
            logger.exception("The guard %s failed", guard.__name__)
            call.refusal = Refusal("internal_error", "The server failed, and passed nothing on. Tell the person.")
        if call.refusal:
            call.refusal.stopped_at = call.refusal.stopped_at or guard.__module__.rpartition(".")[2]
            return

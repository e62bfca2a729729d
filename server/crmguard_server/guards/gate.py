"""Prevents an irreversible write without a second person: the planned operation is stored as a proposal instead."""

from crmguard_server.call import Call
from crmguard_server.gate import proposing
from crmguard_server.operation import Operation


async def hold_for_approval(call: Call) -> None:
    if isinstance(call.found, Operation) and call.tool.gated:
        had_read = await proposing.had_read(call)
        call.found = await proposing.propose(call, call.found, call.tool.undo.operation_class, had_read)

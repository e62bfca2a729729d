"""Prevents an agent from carrying what it has read to people who may not see it.

Matching its text would be useless, since it can encode. So the server goes by whose records it has delivered.
"""

import math
import time

from crmguard_server.call import Call
from crmguard_server.records import UNKNOWN_OWNER, Page, Record, Report
from crmguard_server.tools.tool import REVERSIBLE
from crmguard_server.writes import proposing
from crmguard_server.writes.operation import Operation
from crmguard_server.writes.states import SHARE


async def remember_owners(call: Call) -> None:
    """It holds even if a later guard refuses, since `too_many_rows` tells how many records an owner has."""
    if owners := _owners_told_of(call):
        call.effects.append(lambda state: state.deliver(call.caller.person, owners, math.ceil(time.time())))


async def hold_shared_text(call: Call) -> None:
    operation = call.found
    if not isinstance(operation, Operation) or call.tool.undo is not REVERSIBLE or call.repeats:
        return
    if not proposing.carries_text(call, operation):
        return
    had_read = await proposing.had_read(call)
    # Whoever sees the written record may see its one owner's other records, and perhaps nobody else's.
    only_its_owners = len(had_read) == 1 and had_read == operation.owners and UNKNOWN_OWNER not in had_read
    if had_read and not only_its_owners:
        call.found = await proposing.propose(call, operation, SHARE, had_read)


def _owners_told_of(call: Call) -> set[str]:
    match call.found:
        case Record(owner=owner):
            owners = {owner}
        case Page(records=records, owner=owner):
            owners = {owner, *(record.owner for record in records)}
        case Report():
            owners = set(call.found.owners)
        case Operation() as operation:
            # A diff that only repeats the agent's own words tells it nothing of the record.
            own_words = list(vars(call.arguments).values())
            tells = any(line.before is not None or line.after not in own_words for line in operation.diff)
            owners = set(operation.owners) if tells else set()
        case _:
            owners = {UNKNOWN_OWNER}
    return {owner for owner in owners if owner}

"""Prevents an agent from carrying what it has read to people who may not see it.

Matching its text would be useless, since it can encode. So the server goes by whose records it has delivered.
"""

from crmguard_server.call import Call
from crmguard_server.gate import proposing
from crmguard_server.gate.plans import Approved, Receipt
from crmguard_server.operation import Line, Operation
from crmguard_server.records import UNKNOWN_OWNER, Page, Record, Report
from crmguard_server.store.states import SHARE
from crmguard_server.tools.tool import REVERSIBLE


async def remember_owners(call: Call) -> None:
    """They count even if a later guard refuses, since `too_many_rows` tells how many records an owner has."""
    found = call.found
    owners: list[str | None] = [UNKNOWN_OWNER]
    if isinstance(found, Record):
        owners = [found.owner]
    elif isinstance(found, Page):
        owners = [found.owner, *(record.owner for record in found.records)]
    elif isinstance(found, Report | Approved | Receipt):
        owners = [*found.owners]
    elif isinstance(found, Operation):
        owners = [] if only_repeats_the_agent(call, found.diff) else [*found.owners]
    call.owners = {owner for owner in owners if owner}


async def hold_shared_text(call: Call) -> None:
    operation = call.found
    if not (isinstance(operation, Operation) and call.tool.undo is REVERSIBLE):
        return
    if not proposing.carries_text(call, operation):
        return
    had_read = await proposing.had_read(call)
    if not _stays_with_its_owner(had_read, operation.owners):
        call.found = await proposing.propose(call, operation, SHARE, had_read)


def _stays_with_its_owner(had_read: set[str], written_for: set[str]) -> bool:
    """Whoever may see one of an owner's records may see the others. So text may move between those, and no further."""
    if not had_read:
        return True
    return had_read == written_for and len(had_read) == 1 and UNKNOWN_OWNER not in had_read


def only_repeats_the_agent(call: Call, diff: list[Line]) -> bool:
    """Such a diff tells the agent nothing of the record."""
    own_words = list(vars(call.arguments).values())
    return all(line.before is None and line.after in own_words for line in diff)

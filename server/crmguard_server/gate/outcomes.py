"""Finds out what became of a write whose reply never came. It never writes to the CRM."""

from dataclasses import replace

from crmguard_server.call import Services
from crmguard_server.operation import Operation, Touched
from crmguard_server.store.states import Change
from crmguard_server.tokens import NOBODY


async def landed(services: Services, change: Change) -> Touched | None:
    """With idempotency keys, `None` means that it has not landed so far. Without them, it means nothing."""
    if services.checks.capabilities.idempotency_keys:
        record = await services.checks.applied(change.id)
    else:
        sender = replace(NOBODY, account=change.account, person=change.person)  # whose token is long gone
        crm = services.connector_for(sender, {})
        record = await crm.find_out(change.to_send, change.id)
    return Touched.of(record) if record else None


def is_the_same(one: Operation, other: Operation) -> bool:
    """Whether both would make the same write, whatever the versions."""
    same_records = [each.name for each in one.touched] == [each.name for each in other.touched]
    return same_records and (one.action, one.values) == (other.action, other.values)

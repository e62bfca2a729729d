"""The mock CRM as most real ones are: without idempotency keys."""

import secrets
from dataclasses import replace

from crmguard_server import Operation, Record, Written
from crmguard_server.sales.connector import MockCrm
from crmguard_server.sales.integration import SALES


class Keyless(MockCrm):
    capabilities = replace(MockCrm.capabilities, idempotency_keys=False)

    async def write(self, operation: Operation, key: str) -> Written:
        """Each request gets a key of its own, so a second copy is written too. It begins with the change's id."""
        return await super().write(operation, f"{key}.{secrets.token_hex(4)}")

    async def applied(self, key: str) -> Record | None:
        raise NotImplementedError("this CRM cannot say")


KEYLESS = replace(SALES, connector=Keyless)

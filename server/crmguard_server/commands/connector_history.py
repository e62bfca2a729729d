"""Answers the audit commands' questions from an adopter's CRM, through its connector."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, TypeVar

from crmguard_server.audit.entry import RecordRef
from crmguard_server.commands.loading import load_integration
from crmguard_server.config.home import Home, SetupError
from crmguard_server.config.settings import Settings, load_settings
from crmguard_server.connector import Connector
from crmguard_server.evidence.reconstruct import TOKEN, as_it_was, why_refused
from crmguard_server.integration import Integration
from crmguard_server.records import DataSubject
from crmguard_server.refusal import Refusal
from crmguard_server.runtime.services import connect_upstream
from crmguard_server.store.queries import Identity
from crmguard_server.tokens import NOBODY
from crmguard_server.upstream import open_session

T = TypeVar("T")


@asynccontextmanager
async def connected(
    integration: Integration, settings: Settings, secrets: dict[str, Any], identity: Identity
) -> AsyncIterator[Connector]:
    """It acts for the token in the environment or, without one, for this identity with no token."""
    async with open_session(settings.crm_timeout) as http:
        verifier, backend = connect_upstream(http, settings, secrets)
        caller = replace(NOBODY, account=identity[0], person=identity[1])
        if token := os.environ.get(TOKEN, "").strip():
            try:
                caller = await verifier.verify(token)
            except Refusal as refusal:
                raise SetupError(f"{TOKEN} cannot be used. {refusal.message}") from None
        yield integration.connector(backend, caller, {})


class ConnectorHistory:
    def __init__(self, home: Home, identity: Identity) -> None:
        self._home, self._identity, self._settings = home, identity, load_settings(home)
        self._integration = load_integration(self._settings)
        self.person_type = self._integration.connector.person_type

    def people(self, who: str) -> list[DataSubject] | None:
        if self._integration.connector.find_people is Connector.find_people:
            return None
        try:
            return self._ask(lambda crm: crm.find_people(who))
        except Refusal as refusal:
            raise SetupError(f"The person cannot be looked up: {why_refused(refusal)}.") from None

    def as_it_was(self, record: RecordRef) -> dict[str, Any]:
        return self._ask(lambda crm: as_it_was(crm, record))

    def erase(self, person: DataSubject) -> bool:
        return False

    def _ask(self, question: Callable[[Connector], Awaitable[T]]) -> T:
        async def ask() -> T:
            async with connected(self._integration, self._settings, self._home.secrets("read"), self._identity) as crm:
                return await question(crm)

        return asyncio.run(ask())

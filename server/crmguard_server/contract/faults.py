"""Connectors for the contract, with faults put into their HTTP requests to the CRM."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from crmguard_server.config.home import Home
from crmguard_server.config.settings import load_settings
from crmguard_server.connector import Connector
from crmguard_server.contract.case import Case
from crmguard_server.runtime.services import connect_upstream
from crmguard_server.tokens import NOBODY
from crmguard_server.upstream import open_session


@dataclass
class Faults:
    """An aiohttp middleware. It leaves requests to the issuer alone."""

    issuer_url: str = ""
    requests: int = 0
    lose_reply_to: int | None = None
    """The number of the request whose reply is lost, after the CRM has acted on it."""
    turn_away_with: tuple[int, dict[str, str], bytes] | None = None

    async def __call__(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        if request.url.origin() == URL(self.issuer_url).origin():
            return await send(request)
        self.requests += 1
        if self.turn_away_with:
            return await self._turn_away(request, send, *self.turn_away_with)
        response = await send(request)
        if self.requests == self.lose_reply_to:
            await response.read()
            raise aiohttp.ServerDisconnectedError
        return response

    async def _turn_away(
        self,
        request: aiohttp.ClientRequest,
        send: aiohttp.ClientHandlerType,
        status: int,
        headers: dict[str, str],
        body: bytes,
    ) -> aiohttp.ClientResponse:
        async def answer(_: web.BaseRequest) -> web.Response:
            return web.Response(status=status, headers=headers, body=body)

        async with RawTestServer(answer) as stand_in:
            request.url = stand_in.make_url("/")
            response = await send(request)
            await response.read()
        return response


@asynccontextmanager
async def connector_for(case: Case, person: str, server: str = "write") -> AsyncIterator[tuple[Connector, Faults]]:
    home = Home(case.home)
    settings = load_settings(home)
    faults = Faults(settings.issuer_url)
    async with open_session(settings.crm_timeout, faults) as http:
        verifier, backend = connect_upstream(http, settings, home.secrets(server))
        caller = await verifier.verify(case.token(person, server)) if case.token else replace(NOBODY, person=person)
        yield case.integration.connector(backend, caller, {}), faults

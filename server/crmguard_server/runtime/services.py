"""Opens what a service stands on: its secrets, its state, and its ways to the issuer and the CRM."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

import aiohttp

from crmguard_server.audit.log import AuditLog
from crmguard_server.audit.notary import Notary
from crmguard_server.auth.credentials import Credentials
from crmguard_server.auth.signing_keys import SigningKeys
from crmguard_server.auth.verifier import Verifier
from crmguard_server.call import Blueprint, Foundation, Services
from crmguard_server.config.home import Home, checkpoints_beside
from crmguard_server.config.keys import Keys
from crmguard_server.config.settings import Settings
from crmguard_server.connector import Backend
from crmguard_server.gate.recovery import settle_writes
from crmguard_server.integration import Integration
from crmguard_server.issuer import Issuer
from crmguard_server.runtime.chores import repeating
from crmguard_server.store.store import open_store
from crmguard_server.store.throttle import Throttle
from crmguard_server.tokens import NOBODY
from crmguard_server.upstream import open_session

SHARED_KEYS = ("digest_key", "sealing_key", "checkpoint_key")
"""Those that must be the same in every service and replica that has them."""


def connect_upstream(
    http: aiohttp.ClientSession, settings: Settings, secrets: dict[str, Any]
) -> tuple[Verifier, Backend]:
    """One service's ways to the issuer and the CRM. Nothing is asked of either yet."""
    issuer = Issuer(http, settings.issuer_url, secrets.get("client_id", ""), secrets.get("client_secret"))
    signing_keys = SigningKeys(issuer.key_set)
    verifier = Verifier(signing_keys, settings)
    return verifier, Backend(settings, http, Credentials(issuer, signing_keys, settings))


@asynccontextmanager
async def open_foundation(
    service: str, integration: Integration, settings: Settings, home: Home
) -> AsyncIterator[Foundation]:
    secrets = home.secrets(service)
    keys = Keys(secrets["digest_key"], secrets.get("sealing_key"))
    fingerprints = {name: keys.digest("key", secrets[name]) for name in SHARED_KEYS if name in secrets}
    async with (
        open_session(settings.crm_timeout) as http,
        open_store(home.state, settings.database_url, keys, fingerprints) as store,
    ):
        verifier, backend = connect_upstream(http, settings, secrets)
        checks = integration.connector(backend, NOBODY, {})
        log, checkpoints = AuditLog(store), checkpoints_beside(home.state, settings.database_url)
        notary = Notary(store, home.state, checkpoints, secrets["checkpoint_key"])
        await notary.sign()
        async with (
            repeating(store.inspect, seconds=2),
            repeating(notary.sign, seconds=2),
            repeating(log.write_summaries, seconds=1, last=log.write_every_summary),
        ):
            yield Foundation(settings, keys, store, log, backend.credentials.issuer, verifier, backend, checks)


@asynccontextmanager
async def open_services(blueprint: Blueprint, settings: Settings, home: Home) -> AsyncIterator[Services]:
    opened = open_foundation(blueprint.secrets, blueprint.integration, settings, home)
    async with opened as base, AsyncExitStack() as background:
        services = Services(
            **vars(base),
            blueprint=blueprint,
            url=settings.url_of(blueprint.name),
            tools={tool.name: tool for tool in blueprint.tools},
            throttle=Throttle(settings.rate_limit, burst=2 * settings.rate_limit),
        )
        if blueprint.name == "write":
            await background.enter_async_context(repeating(partial(settle_writes, services), seconds=1))
        yield services

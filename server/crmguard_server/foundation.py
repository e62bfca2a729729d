"""What both MCP servers and the desk stand on: their secrets, their state, and their ways to the issuer and the CRM."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp

from crmguard_server.audit.log import AuditLog
from crmguard_server.audit.notary import Notary
from crmguard_server.chores import repeating
from crmguard_server.credentials import RenewedToken
from crmguard_server.crm import Checks
from crmguard_server.home import Home, checkpoints_beside
from crmguard_server.issuer import Issuer
from crmguard_server.keys import Keys
from crmguard_server.settings import Settings
from crmguard_server.state.store import Store, open_store
from crmguard_server.tokens import Verifier
from crmguard_server.upstream import open_session

SHARED_KEYS = ("digest_key", "sealing_key", "checkpoint_key")
"""Those that must be the same in every service and replica that has them."""


@dataclass(frozen=True)
class Foundation:
    settings: Settings
    keys: Keys
    store: Store
    log: AuditLog
    http: aiohttp.ClientSession
    issuer: Issuer
    verifier: Verifier
    checks: Checks


@asynccontextmanager
async def open_foundation(service: str, settings: Settings, home: Home) -> AsyncIterator[Foundation]:
    secrets = home.secrets(service)
    keys = Keys(secrets["digest_key"], secrets.get("sealing_key"))
    fingerprints = {name: keys.digest("key", secrets[name]) for name in SHARED_KEYS if name in secrets}
    async with (
        open_session(settings.crm_timeout) as http,
        open_store(home.state, settings.database_url, keys, fingerprints) as store,
    ):
        issuer = Issuer(http, settings.issuer_url, secrets["client_id"], secrets["client_secret"])
        own_token = RenewedToken(issuer, grant_type="client_credentials", resource=settings.crm_audience)
        log, checks = AuditLog(store), Checks(http, settings.crm_url, own_token)
        notary = Notary(
            store, home.state, checkpoints_beside(home.state, settings.database_url), secrets["checkpoint_key"]
        )
        await notary.sign()
        async with (
            repeating(store.inspect, seconds=2),
            repeating(notary.sign, seconds=2),
            repeating(log.write_summaries, seconds=1),
        ):
            yield Foundation(settings, keys, store, log, http, issuer, Verifier(issuer, settings), checks)

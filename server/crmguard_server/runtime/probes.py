"""`/healthz` says that the process answers, and `/readyz` that it can serve. Neither says why not: anybody may ask.

The CRM does not count. All replicas share it, so its absence would take them all out at once, and callers would get a
proxy's error in place of `crm_unavailable`. Nor does the issuer's absence, once its keys are known.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from crmguard_server.call import Foundation
from crmguard_server.refusal import Refusal

FRESH_SECONDS = 1
"""However many probes come, one check runs at a time, and its verdict stands for this long."""
PATIENCE_SECONDS = 2
YES, NO = JSONResponse({"status": "ok"}), JSONResponse({"status": "unavailable"}, 503)


@asynccontextmanager
async def with_probes(base: Foundation, app: ASGIApp) -> AsyncIterator[ASGIApp]:
    """Ahead of any check of `Host`, since a platform probes by IP address."""
    readiness = _Readiness(base)

    async def probed(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == "/healthz":
            await YES(scope, receive, send)
        elif scope["path"] == "/readyz":
            await (YES if await readiness.ask() else NO)(scope, receive, send)
        else:
            await app(scope, receive, send)

    try:
        yield probed
    finally:
        if readiness.check:
            readiness.check.cancel()


class _Readiness:
    def __init__(self, base: Foundation) -> None:
        self.check: asyncio.Task[bool] | None = None
        self._base, self._keys_known, self._stale_at = base, False, 0.0

    async def ask(self) -> bool:
        if not self.check or (self.check.done() and self._stale_at <= time.monotonic()):
            self.check = asyncio.create_task(self._check())
        check = self.check
        if not check.done():
            await asyncio.wait([check], timeout=PATIENCE_SECONDS)
        return check.done() and check.result()

    async def _check(self) -> bool:
        try:
            if not self._keys_known:
                await self._base.verifier.keys.find(None)
                self._keys_known = True
            await self._base.store.write(lambda state: state.prove_writable(time.time()))
        except Refusal:
            return False
        finally:
            self._stale_at = time.monotonic() + FRESH_SECONDS
        return True

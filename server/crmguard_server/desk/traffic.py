"""Bounds and counts the desk's requests. In the metrics, a route's name stands where a server has a tool's."""

import time

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crmguard_server.refusal import Refusal
from crmguard_server.runtime import capacity, metrics


class Traffic:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._places = app, capacity.Limit(capacity.MAX_CALLS_IN_FLIGHT)
        self._in_flight = metrics.IN_FLIGHT.labels("desk")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.monotonic(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            with self._places, self._in_flight.track_inprogress():
                await self._app(scope, receive, note_status)
        except Refusal as full:
            headers = {"Retry-After": str(full.details["retry_after"])}
            await JSONResponse({"error": full.code, "detail": full.message}, 503, headers)(scope, receive, note_status)
        finally:
            outcome = "ok" if status < 400 else "refused" if status < 500 else "failed"
            route = getattr(scope.get("route"), "name", "")
            metrics.count("desk", route, outcome, "" if status < 400 else str(status), time.monotonic() - started)

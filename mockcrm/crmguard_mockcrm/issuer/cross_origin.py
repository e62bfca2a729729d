"""Lets a host that runs in a browser find this server, register, and get tokens. The pages stay closed to scripts."""

import re
from collections.abc import Collection

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

FOR_PROGRAMS = ("/.well-known/", "/jwks.json", "/register", "/token", "/revoke")
LOOPBACK_ORIGINS = ("http://127.0.0.1:*", "http://localhost:*", "http://[::1]:*")


class CrossOrigin:
    def __init__(self, app: ASGIApp, origins: Collection[str]) -> None:
        allowed = "|".join(_pattern(origin) for origin in (*LOOPBACK_ORIGINS, *origins))
        self._app = app
        self._shared = CORSMiddleware(
            app, allow_origin_regex=allowed, allow_methods=["GET", "POST"], allow_headers=["*"]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._shared if scope.get("path", "").startswith(FOR_PROGRAMS) else self._app
        await app(scope, receive, send)


def _pattern(origin: str) -> str:
    """`:*` at the end stands for any port."""
    if origin.endswith(":*"):
        return re.escape(origin.removesuffix(":*")) + "(:[0-9]+)?"
    return re.escape(origin)

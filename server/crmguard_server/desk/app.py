"""Assembles the desk."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from fastapi import FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp

from crmguard_server.config.home import Home
from crmguard_server.config.settings import Settings
from crmguard_server.desk import api, pages
from crmguard_server.desk.decisions import Desk
from crmguard_server.desk.doubts import Doubts
from crmguard_server.desk.notifying import notifying
from crmguard_server.desk.sessions import Sessions, page_to_return_to
from crmguard_server.desk.traffic import Traffic
from crmguard_server.integration import Integration
from crmguard_server.refusal import Refusal
from crmguard_server.runtime.probes import with_probes
from crmguard_server.runtime.services import open_foundation
from crmguard_server.store.transaction import SESSION_SECONDS

MAX_BODY_BYTES = 32 * 1024
STATUS = {
    "sign_in_failed": 400,
    "invalid_token": 401,
    "access_revoked": 403,
    "self_approval": 403,
    "stale_form": 403,
    "not_found": 404,
    "diff_mismatch": 409,
    "invalid_request": 422,
    "session_expired": 403,
} | pages.TOO_LATE
TITLES = {
    "sign_in_failed": "You are not signed in",
    "session_expired": "Your sign-in has ended",
    "access_revoked": "Your access has been withdrawn",
    "self_approval": "This needs a second person",
    "not_found": "Nothing is here for you",
}


@asynccontextmanager
async def open_desk(integration: Integration, settings: Settings, home: Home) -> AsyncIterator[ASGIApp]:
    async with open_foundation("desk", integration, settings, home) as base:
        app = FastAPI(title="Approval desk", version="1", docs_url=None, redoc_url=None)
        app.state.desk = Desk(base)
        app.state.doubts = Doubts(base)
        app.state.sessions = Sessions(settings.desk_url, base.issuer, base.verifier, base.store)
        url = urlsplit(settings.desk_url)
        # Signed with the desk's own secret, so that the write server could not forge an approver's session.
        # Browsers share cookies between the ports of one host, hence the port in the name.
        app.add_middleware(
            SessionMiddleware,
            home.secrets("desk")["client_secret"],
            f"crmguard_desk_{url.port or url.scheme}",
            SESSION_SECONDS,
            https_only=url.scheme == "https",
        )
        app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
        app.add_middleware(TrustedHostMiddleware, ["127.0.0.1", "localhost", "[::1]", *settings.allowed_hosts], False)
        app.include_router(api.router)
        app.include_router(pages.router)
        app.exception_handler(Refusal)(_refuse)
        app.exception_handler(RequestValidationError)(_refuse_invalid)
        app.exception_handler(HTTPException)(_refuse_unknown)
        async with notifying(base), with_probes(base, Traffic(app)) as probed:
            yield probed


async def _refuse(request: Request, refusal: Refusal) -> Response:
    status = STATUS.get(refusal.code, 503)
    if request.url.path.startswith("/api/"):
        return JSONResponse({"error": refusal.code, "detail": refusal.message}, status)
    message, title = refusal.message, TITLES.get(refusal.code, "That did not work")
    if refusal.code == "access_revoked":  # its own message is for a model
        message = "Ask an administrator of the CRM."
    if status == 503:
        title = "The desk cannot answer just now"
        message = f"A system that it needs has failed ({refusal.code})."
        if request.method == "POST":
            message += " Go back, and see whether your answer was recorded."
    retries = status == 503 and request.method == "GET" and request.url.path != "/callback"
    back = page_to_return_to(request.url.path.removesuffix("/withdrawal")) if request.method == "POST" else "/"
    return pages.page(request, "message.html", status, title=title, message=message, retries=retries, back=back)


async def _refuse_unknown(request: Request, error: HTTPException) -> Response:
    if request.url.path.startswith("/api/"):
        return await http_exception_handler(request, error)
    title = "There is no such page" if error.status_code in (404, 405) else "That did not work"
    message = "Check the address." if error.status_code in (404, 405) else f"{error.detail}."
    return pages.page(request, "message.html", error.status_code, title=title, message=message)


async def _refuse_invalid(request: Request, error: RequestValidationError) -> Response:
    problem = error.errors()[0]
    return await _refuse(request, Refusal("invalid_request", f"{problem['loc'][-1]!a}: {problem['msg']}."))

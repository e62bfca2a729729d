"""Assembles the API."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from crmguard_mockcrm.api import admin, checks, contacts, deals, history, people
from crmguard_mockcrm.api.access import Crm
from crmguard_mockcrm.errors import CrmError

MAX_BODY_BYTES = 8 * 1024 * 1024


def create_app(crm: Crm) -> FastAPI:
    app = FastAPIOffline(  # it serves Swagger UI's files itself, so that the page works without the internet
        redoc_url=None,
        title="Mock CRM",
        version="1",
        description="Get a token with `crmguard token --user rep --for crm`. All data is fictional.",
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.crm = crm
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    for module in (deals, contacts, people, checks, admin, history):
        app.include_router(module.router)

    @app.get("/healthz", include_in_schema=False)
    async def healthy() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def front_page() -> RedirectResponse:
        return RedirectResponse("/docs")

    @app.exception_handler(CrmError)
    async def refuse(_: Request, error: CrmError) -> JSONResponse:
        challenge = {"WWW-Authenticate": 'Bearer error="invalid_token"'} if error.status == 401 else None
        return JSONResponse({"error": error.code, "detail": str(error)}, error.status, challenge)

    @app.exception_handler(RequestValidationError)
    async def refuse_invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        problems = (f"{'.'.join(map(str, each['loc']))!a}: {each['msg']}" for each in error.errors()[:10])
        return await refuse(request, CrmError(422, "invalid_request", "; ".join(problems)))

    @app.exception_handler(400)
    async def refuse_undecodable(request: Request, error: Exception) -> JSONResponse:
        return await refuse(request, CrmError(400, "bad_body", "The body cannot be decoded. Send JSON, in UTF-8."))

    return app

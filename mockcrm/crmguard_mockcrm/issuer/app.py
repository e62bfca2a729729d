"""Assembles the authorization server."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
from cachetools import TTLCache
from fastapi import FastAPI, Request, Response
from pydantic_core import from_json
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect

from crmguard_mockcrm.issuer import access_page, forms, grace, grants, pages
from crmguard_mockcrm.issuer.authority import Authority, OAuthRequest, Policy
from crmguard_mockcrm.issuer.clients import SIGN_IN, TOKEN_EXCHANGE
from crmguard_mockcrm.issuer.cross_origin import CrossOrigin
from crmguard_mockcrm.issuer.directory import Directory
from crmguard_mockcrm.issuer.passwords import PasswordCheck
from crmguard_mockcrm.issuer.registration import RegistrationRequest
from crmguard_mockcrm.issuer.store import Store
from crmguard_mockcrm.issuer.tokens import Signer
from crmguard_mockcrm.visibility import SCOPES

MAX_BODY_BYTES = 32 * 1024


def create_app(policy: Policy, database: Path, signer: Signer, crm_database: Path) -> FastAPI:
    """Every handler is `async` and Authlib never awaits, so two uses of one code or token cannot interleave."""
    authority = Authority(policy, Store(database), signer, Directory(crm_database))
    grants.register(authority)

    app = FastAPI(openapi_url=None)
    app.state.authority = authority
    app.state.passwords = PasswordCheck(authority.store)
    app.state.forms = forms.Forms(policy.url)
    app.state.answers = TTLCache(pages.MAX_ANSWERS, forms.FORM_SECONDS)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(CrossOrigin, policy.allowed_origins)
    app.add_exception_handler(forms.StaleForm, forms.offer_to_start_again)
    app.include_router(pages.router)
    app.include_router(access_page.router)

    @app.exception_handler(ClientDisconnect)
    async def client_left(request: Request, error: ClientDisconnect) -> Response:
        """A client that is stopped in the middle of a request is no fault of this server's."""
        return Response(status_code=400)

    async def read_form(request: Request) -> OAuthRequest:
        return OAuthRequest(request, await request.form(max_files=0, max_fields=20), policy.url)

    @app.post("/token")
    async def token(request: Request) -> Response:
        asked = await read_form(request)
        response = authority.create_token_response(asked)
        if asked.refresh_token and asked.client.is_host:
            await anyio.sleep(grace.PAUSE_SECONDS)
        return response

    @app.post("/revoke")
    async def revoke(request: Request) -> Response:
        return authority.create_endpoint_response("revocation", await read_form(request))

    @app.post("/register")
    async def register(request: Request) -> Response:
        body = None
        with suppress(ValueError):
            body = from_json(await request.body())
        return authority.create_endpoint_response("client_registration", RegistrationRequest(policy.url, body))

    @app.get("/jwks.json")
    async def key_set() -> dict[str, Any]:
        return {"keys": signer.published()}

    @app.get("/.well-known/oauth-authorization-server")
    @app.get("/.well-known/openid-configuration")
    async def metadata() -> dict[str, Any]:
        return _metadata(policy.url)

    @app.get("/healthz")
    async def healthy() -> dict[str, str]:
        return {"status": "ok"}

    return app


def _metadata(url: str) -> dict[str, Any]:
    return {
        "issuer": url,
        "authorization_endpoint": f"{url}/authorize",
        "token_endpoint": f"{url}/token",
        "revocation_endpoint": f"{url}/revoke",
        "registration_endpoint": f"{url}/register",
        "jwks_uri": f"{url}/jwks.json",
        "scopes_supported": sorted(SCOPES),
        "response_types_supported": ["code"],
        "grant_types_supported": [*SIGN_IN, "client_credentials", TOKEN_EXCHANGE],
        "token_endpoint_auth_methods_supported": grants.CodeGrant.TOKEN_ENDPOINT_AUTH_METHODS,
        "code_challenge_methods_supported": ["S256"],
        "authorization_response_iss_parameter_supported": True,
        # OpenID discovery requires these two, though no ID token is ever issued.
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": ["ES256"],
    }

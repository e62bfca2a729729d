"""Who is at the desk: a bearer token for the API, a signed cookie for the pages."""

import hmac
import secrets
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from authlib.integrations.base_client import OAuthError
from authlib.integrations.starlette_client import OAuth, StarletteOAuth2App
from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from httpx2 import HTTPError

from crmguard_server.auth.verifier import Verifier
from crmguard_server.issuer import Issuer
from crmguard_server.refusal import Refusal
from crmguard_server.store.store import Store
from crmguard_server.store.transaction import SESSION_SECONDS

CLIENT_ID, SCOPE = "desk", "desk.decide"


@dataclass(frozen=True)
class Sessions:
    url: str
    issuer: Issuer
    verifier: Verifier
    store: Store

    async def person_of_token(self, token: str) -> str:
        caller = await self.verifier.verify(token)
        # A token that names a flow's account is an agent's, whatever else it says.
        in_person = caller.person and not caller.account
        if caller.audiences != {self.url} or caller.expired or not in_person or SCOPE not in caller.scopes:
            raise Refusal("invalid_token", f"This needs a person's own live token for {self.url}.")
        return caller.person

    async def send_to_sign_in(self, request: Request, then: str) -> Response:
        if request.url.hostname != urlsplit(self.url).hostname and "moved" not in request.query_params:
            # The issuer sends the browser back to the desk's own name, so the cookie must be set under that one.
            return RedirectResponse(f"{self.url.rstrip('/')}{then}?moved")
        request.session.clear()
        request.session["then"] = then
        callback = f"{self.url.rstrip('/')}/callback"
        response: Response = await (await self._client()).authorize_redirect(request, callback, resource=self.url)
        return response

    async def finish_sign_in(self, request: Request) -> str:
        """Returns the page that the person had asked for."""
        failed = Refusal(
            "sign_in_failed",
            "The sign-in was declined, took too long, or was begun again in another tab. Please try again.",
        )
        if request.query_params.get("iss") != self.issuer.url:
            raise failed
        try:
            tokens = await (await self._client()).authorize_access_token(request)
        except (OAuthError, HTTPError):
            raise failed from None
        person, then = await self.person_of_token(tokens["access_token"]), request.session.get("then", "/")
        request.session.clear()
        request.session.update(person=person, until=time.time() + SESSION_SECONDS, csrf=secrets.token_urlsafe(24))
        return str(then)

    async def signed_in(self, request: Request) -> str | None:
        """A signed cookie cannot be taken back, so the desk remembers those that were signed out."""
        session = request.session
        if "person" not in session:
            return None
        until, name = session["until"], session["csrf"]
        if until <= time.time() or await self.store.read(lambda state: state.has_ended(name, until)):
            session.clear()
        return session.get("person")

    async def sender_of_form(self, request: Request, csrf: str) -> str:
        """Another site can make a browser post a form, but cannot read the value that this one put in it."""
        person = await self.signed_in(request)
        if not person or not hmac.compare_digest(csrf.encode(), request.session["csrf"].encode()):
            raise Refusal("stale_form", "This form is stale, or came from another site. Nothing was decided.")
        return person

    async def sign_out(self, request: Request, csrf: str) -> None:
        await self.sender_of_form(request, csrf)
        await self.store.write(lambda state: state.end_session(csrf, request.session["until"]))
        request.session.clear()

    async def _client(self) -> StarletteOAuth2App:
        client: StarletteOAuth2App = OAuth().register(
            "issuer",
            client_id=CLIENT_ID,
            authorize_url=await self.issuer.endpoint("authorization_endpoint"),
            access_token_url=await self.issuer.endpoint("token_endpoint"),
            client_kwargs={"scope": SCOPE, "code_challenge_method": "S256", "timeout": 10, "trust_env": False},
        )
        return client

"""Who is at the desk: a bearer token for the API, a signed cookie for the pages."""

import hmac
import re
import secrets
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from authlib.integrations.base_client import MismatchingStateError, OAuthError
from authlib.integrations.starlette_client import OAuth, StarletteOAuth2App
from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from httpx2 import HTTPError

from crmguard_server.auth.approvers import SCOPE, objections
from crmguard_server.auth.notices import tell_operator
from crmguard_server.auth.scopes import theirs
from crmguard_server.auth.verifier import Verifier
from crmguard_server.issuer import Issuer, IssuerUnavailable
from crmguard_server.refusal import Refusal
from crmguard_server.store.store import Store
from crmguard_server.store.transaction import SESSION_SECONDS
from crmguard_server.upstream import report


def page_to_return_to(path: str) -> str:
    """Only one of the desk's own, whatever an address says."""
    return path if re.fullmatch(r"/(history|(proposals|doubts)/[\w-]+)", path, re.ASCII) else "/"


@dataclass(frozen=True)
class Sessions:
    url: str
    issuer: Issuer
    verifier: Verifier
    store: Store

    async def person_of_token(self, token: str) -> str:
        caller = await self.verifier.verify(token)
        for reason in objections(caller, self.verifier.settings).values():
            raise Refusal("invalid_token", f"This needs a person's own live token for {self.url}. {reason}")
        return caller.person

    async def send_to_sign_in(self, request: Request, then: str) -> Response:
        if (
            "Desk-Poll" in request.headers
        ):  # the cookie holds few sign-ins, and an open page's would crowd out a real one
            return Response(status_code=401)
        if request.url.hostname != urlsplit(self.url).hostname and "moved" not in request.query_params:
            # The issuer sends the browser back to the desk's own name, so the cookie must be set under that one.
            return RedirectResponse(f"{self.url.rstrip('/')}{then}?moved")
        # The page travels in the state, so that each of two tabs comes back to its own.
        state = secrets.token_urlsafe(24) + page_to_return_to(then)
        callback, target = f"{self.url.rstrip('/')}/callback", self.verifier.settings.asking_for("desk")
        response: Response = await (await self._client()).authorize_redirect(request, callback, state=state, **target)
        return response

    async def finish_sign_in(self, request: Request) -> str:
        """Returns the page that the person had asked for."""
        token = await self._redeem_code(request)
        try:
            person = await self.person_of_token(token)
        except Refusal as refusal:
            tell_operator(f"The desk refused the token from its own sign-in. {refusal.message} See `crmguard doctor`.")
            raise
        if await self.signed_in(request) != person:  # otherwise a form that is open in another tab stays good
            request.session.update(person=person, until=time.time() + SESSION_SECONDS, csrf=secrets.token_urlsafe(24))
        return page_to_return_to("/" + request.query_params["state"].partition("/")[2])

    async def signed_in(self, request: Request) -> str | None:
        """A signed cookie cannot be taken back, so the desk remembers those that were signed out."""
        session = request.session
        if "person" not in session:
            return None
        until, name = session["until"], session["csrf"]
        if until <= time.time() or await self.store.read(lambda state: state.has_ended(name, until)):
            for key in ("person", "until", "csrf"):  # the rest belongs to sign-ins that are under way
                del session[key]
        return session.get("person")

    async def sender_of_form(self, request: Request, csrf: str) -> str:
        """Another site can make a browser post a form, but cannot read the value that this one put in it."""
        person = await self.signed_in(request)
        if not person:
            raise Refusal("session_expired", "Nothing was decided. Sign in, and then answer again.")
        if not hmac.compare_digest(csrf.encode(), request.session["csrf"].encode()):
            message = "This form is from an earlier sign-in, or from another site. Nothing was decided."
            raise Refusal("stale_form", message)
        return person

    async def sign_out(self, request: Request, csrf: str) -> None:
        if not await self.signed_in(request):
            return
        await self.sender_of_form(request, csrf)
        await self.store.write(lambda state: state.end_session(csrf, request.session["until"]))
        request.session.clear()

    async def _redeem_code(self, request: Request) -> str:
        failed = Refusal("sign_in_failed", "The sign-in was declined or took too long. Please try again.")
        # RFC 9207: a provider that promises to name itself must do so, and none may name another.
        promised = (await self.issuer.metadata()).get("authorization_response_iss_parameter_supported")
        named = request.query_params.get("iss")
        if named != self.issuer.url and (promised or named is not None):
            tell_operator("A sign-in at the desk failed: the redirect's iss is missing, or is not issuer_url.")
            raise failed
        client, target = await self._client(), self.verifier.settings.asking_for("desk")
        began_here = await client.framework.get_state_data(request.session, request.query_params.get("state"))
        try:
            return str((await client.authorize_access_token(request, **target))["access_token"])
        except MismatchingStateError:
            raise failed from None
        except OAuthError as error:
            # Anybody can put an error in this address, so one is believed only for a sign-in that began here.
            if began_here:
                self.issuer.report_refusal("authorization_code", error.error)
            raise failed from None
        except (HTTPError, ValueError, KeyError, TypeError) as error:
            report(self.issuer.url, f"the desk's sign-in got no token ({type(error).__name__})")
            raise IssuerUnavailable from None

    async def _client(self) -> StarletteOAuth2App:
        """It is a confidential client if the desk's secrets are that client's, and otherwise a public one."""
        settings, issuer = self.verifier.settings, self.issuer
        secret = issuer.client_secret if issuer.client_id == settings.desk_client_id else None
        client: StarletteOAuth2App = OAuth().register(
            "issuer",
            client_id=settings.desk_client_id,
            client_secret=secret,
            authorize_url=await issuer.endpoint("authorization_endpoint"),
            access_token_url=await issuer.endpoint("token_endpoint"),
            client_kwargs={
                "scope": " ".join(theirs([SCOPE], settings)),
                "token_endpoint_auth_method": await issuer.authentication() if secret else "none",
                "code_challenge_method": "S256",
                "timeout": 10,
                "trust_env": False,
            },
        )
        return client

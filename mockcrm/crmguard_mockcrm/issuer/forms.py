"""Ties each form to one browser, one purpose and ten minutes. Prevents another site from submitting it.

A form carries its own signed state, so tabs do not disturb each other, and nobody stays signed in.
"""

import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.templating import Jinja2Templates
from itsdangerous import BadData, URLSafeTimedSerializer
from starlette.datastructures import FormData

FORM_SECONDS = 600
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
}

templates = Jinja2Templates(Path(__file__).with_name("templates"))


class StaleForm(Exception):
    """The form is too old, or was not given to this browser for this purpose."""


@dataclass(frozen=True)
class Submitted:
    id: str
    person: str | None
    """Who had signed in when the form was shown."""
    fields: FormData


class Forms:
    def __init__(self, issuer_url: str) -> None:
        self._signer = URLSafeTimedSerializer(secrets.token_urlsafe(32))
        # Browsers share cookies between the ports of one host, and two stacks may run side by side.
        self._prefix = f"crm_sign_in_{urlsplit(issuer_url).port}_"

    def show(
        self, request: Request, name: str, purpose: str, status: int = 200, person: str | None = None, **context: Any
    ) -> Response:
        # Two tabs that open at once each get a cookie. Under one name, the second would replace the first.
        known = [cookie for cookie in request.cookies if cookie.startswith(self._prefix)]
        cookie = known[0] if known else self._prefix + secrets.token_hex(16)
        state = {"id": secrets.token_hex(16), "cookie": cookie, "purpose": purpose, "person": person}
        response = page(request, name, status, csrf=self._signer.dumps(state), person=person, **context)
        if not known:
            response.set_cookie(cookie, "1", httponly=True, samesite="lax")
        return response

    async def read(self, request: Request, purpose: str) -> Submitted:
        fields = await request.form(max_files=0, max_fields=20)
        try:
            state = self._signer.loads(str(fields.get("csrf")).encode(errors="replace"), max_age=FORM_SECONDS)
        except BadData:
            raise StaleForm from None
        if state["cookie"] not in request.cookies or state["purpose"] != purpose or _is_from_another_site(request):
            raise StaleForm
        return Submitted(state["id"], state["person"], fields)


def page(request: Request, name: str, status: int = 200, **context: Any) -> Response:
    return templates.TemplateResponse(request, name, context, status, HEADERS)


async def offer_to_start_again(request: Request, error: Exception) -> Response:
    problem = f"This form is more than {FORM_SECONDS // 60} minutes old, or came from another site."
    again = f"{request.url.path}?{request.url.query}".removesuffix("?")
    return page(request, "problem.html", 403, problem=problem, again=again)


def _is_from_another_site(request: Request) -> bool:
    """A page on another port of this host shares the cookies, so they alone would not tell."""
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")

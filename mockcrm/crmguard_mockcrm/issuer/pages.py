"""The sign-in and consent pages. Nobody stays signed in, so one browser can play several people in turn."""

import hmac
import secrets
from pathlib import Path
from typing import Any

from authlib.oauth2 import OAuth2Error
from fastapi import APIRouter, Request, Response
from fastapi.templating import Jinja2Templates
from starlette.datastructures import FormData

from crmguard_mockcrm.issuer.authority import Authority, OAuthRequest
from crmguard_mockcrm.issuer.grants import CodeGrant
from crmguard_mockcrm.issuer.passwords import LockedOut, PasswordCheck

SCOPE_MEANINGS = {
    "crm.deals.read": "Read deals and their notes",
    "crm.deals.write": "Change deals and add notes",
    "crm.contacts.read": "Read accounts and contacts",
    "crm.contacts.write": "Merge contacts and send them email",
    "desk.decide": "Approve or reject proposals",
}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
}

router = APIRouter()
templates = Jinja2Templates(Path(__file__).with_name("templates"))


@router.api_route("/authorize", methods=["GET", "POST"])
async def authorize(request: Request) -> Response:
    authority: Authority = request.app.state.authority
    asked = OAuthRequest(request, request.query_params, authority.policy.url)
    try:
        grant = authority.get_consent_grant(asked)
    except OAuth2Error as error:
        if error.redirect_uri:
            return authority.handle_error_response(asked, error)
        return _page(request, "problem.html", 400, problem=error.get_error_description())
    assert isinstance(grant, CodeGrant)
    if request.method == "GET":
        return _page(request, "sign_in.html", grant=grant)

    form = await request.form(max_files=0, max_fields=20)
    expected = request.session.get("csrf")
    if not expected or not hmac.compare_digest(str(form.get("csrf")).encode(), expected.encode()):
        return _page(request, "problem.html", 403, problem="This form is stale, or came from another site.")
    return await _sign_in(request, grant, form) if "decision" not in form else _decide(request, grant, form)


async def _sign_in(request: Request, grant: CodeGrant, form: FormData) -> Response:
    passwords: PasswordCheck = request.app.state.passwords
    person = str(form.get("username", "")).strip().lower()[:100]
    try:
        if not await passwords.passes(person, str(form.get("password", "")).strip()):
            return _page(request, "sign_in.html", 401, grant=grant, login=person, problem="Wrong login or password.")
    except LockedOut as locked:
        return _page(request, "sign_in.html", 429, grant=grant, login=person, problem=str(locked))
    if objection := grant.server.directory.objection(person, grant.client.account):
        return _page(request, "sign_in.html", 403, grant=grant, login=person, problem=objection)
    if grant.server.store.has_consent(person, grant.client.id, grant.deal_id, grant.request.scope or ""):
        return grant.server.create_authorization_response(grant.request, person, grant)
    request.session["signed_in"] = [person, grant.get_authorization_key()]
    return _page(request, "consent.html", grant=grant, person=person, meanings=SCOPE_MEANINGS)


def _decide(request: Request, grant: CodeGrant, form: FormData) -> Response:
    person, signed_in_for = request.session.pop("signed_in", (None, None))
    if signed_in_for != grant.get_authorization_key():
        return _page(request, "sign_in.html", 401, grant=grant, problem="Please sign in again.")
    if objection := grant.server.directory.objection(person, grant.client.account):
        return _page(request, "sign_in.html", 403, grant=grant, login=person, problem=objection)
    if form["decision"] != "allow":
        return grant.server.create_authorization_response(grant.request, None, grant)
    grant.server.store.save_consent(person, grant.client.id, grant.deal_id, grant.request.scope or "")
    return grant.server.create_authorization_response(grant.request, person, grant)


def _page(request: Request, name: str, status: int = 200, **context: Any) -> Response:
    csrf = request.session.setdefault("csrf", secrets.token_urlsafe(24))
    return templates.TemplateResponse(request, name, context | {"csrf": csrf}, status, HEADERS)

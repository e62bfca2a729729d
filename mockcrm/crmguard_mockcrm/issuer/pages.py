"""The sign-in and consent pages. Nobody stays signed in, so one browser can play several people in turn."""

from urllib.parse import parse_qs, urlsplit

from authlib.oauth2 import OAuth2Error
from cachetools import TTLCache
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from crmguard_mockcrm.issuer import wording
from crmguard_mockcrm.issuer.authority import Authority, OAuthRequest
from crmguard_mockcrm.issuer.forms import Forms, Submitted, page
from crmguard_mockcrm.issuer.grants import CodeGrant
from crmguard_mockcrm.issuer.redirects import application_scheme
from crmguard_mockcrm.issuer.signing_in import NotSignedIn, person_of

MAX_ANSWERS = 10_000
MAX_SHOWN = 300

router = APIRouter()


@router.api_route("/authorize", methods=["GET", "POST"])
async def authorize(request: Request) -> Response:
    authority: Authority = request.app.state.authority
    forms: Forms = request.app.state.forms
    asked = OAuthRequest(request, request.query_params, authority.policy.url)
    try:
        grant = authority.get_consent_grant(asked)
    except OAuth2Error as error:
        return _refuse(request, asked, error)
    assert isinstance(grant, CodeGrant)
    purpose, going_to = grant.get_authorization_key(), grant.client.name
    if request.method == "GET":
        return forms.show(request, "sign_in.html", purpose, going_to=going_to)

    form = await forms.read(request, purpose)
    try:
        if "decision" in form.fields:
            return _decide(request, grant, form)
        return _ask_for_consent(request, grant, await person_of(request, form.fields))
    except NotSignedIn as failure:
        return forms.show(request, "sign_in.html", purpose, failure.status, going_to=going_to, failure=failure)


def _refuse(request: Request, asked: OAuthRequest, error: OAuth2Error) -> Response:
    authority: Authority = request.app.state.authority
    # Without a sign-in, a link could otherwise use this server to open any application.
    if error.redirect_uri and not application_scheme(error.redirect_uri):
        return authority.handle_error_response(asked, error)
    client, redirect_uri = authority.query_client(asked.payload.client_id or ""), asked.payload.redirect_uri
    if client and redirect_uri and not client.check_redirect_uri(redirect_uri):
        problem = f"{client.name} asked for the answer to go to an address that is not registered for it."
        shown = redirect_uri[:MAX_SHOWN].encode("unicode_escape").decode()
        return page(request, "problem.html", 400, problem=problem, redirect_uri=shown, client=client)
    return page(request, "problem.html", 400, problem=error.get_error_description())


def _ask_for_consent(request: Request, grant: CodeGrant, person: str) -> Response:
    _require_enabled(grant, person)
    authority, scope = grant.server, grant.request.scope or ""
    if grant.can_be_remembered and authority.store.has_consent(person, grant.client.id, grant.deal_id, scope):
        return authority.create_authorization_response(grant.request, person, grant)
    forms: Forms = request.app.state.forms
    return forms.show(
        request,
        "consent.html",
        grant.get_authorization_key(),
        person=person,
        grant=grant,
        permissions=wording.permissions(scope.split(), [grant.resource], grant.deal_id),
        how_long=wording.how_long(grant.client, authority.policy.token_ttl),
        scheme=application_scheme(grant.redirect_uri or ""),
    )


def _decide(request: Request, grant: CodeGrant, form: Submitted) -> Response:
    if form.person is None:
        raise NotSignedIn(401, "Please sign in again.")
    _require_enabled(grant, form.person)
    answers: TTLCache[str, str] = request.app.state.answers
    if form.id in answers:
        return _repeat(request, grant, answers[form.id])
    allowed = form.fields["decision"] == "allow"
    if allowed and grant.can_be_remembered:
        grant.server.store.save_consent(form.person, grant.client.id, grant.deal_id, grant.request.scope or "")
    response = grant.server.create_authorization_response(grant.request, form.person if allowed else None, grant)
    answers[form.id] = response.headers["location"]
    return response


def _repeat(request: Request, grant: CodeGrant, location: str) -> Response:
    """After a double click a browser follows only the second response, so that must carry the first one's answer."""
    code = parse_qs(urlsplit(location).query).get("code")
    if code and grant.server.store.find("code", code[-1]) is None:
        return page(request, "answered.html")  # a program that used its code again would end its own sign-in
    return RedirectResponse(location, 303, {"Cache-Control": "no-store"})


def _require_enabled(grant: CodeGrant, person: str) -> None:
    if objection := grant.server.directory.objection(person, grant.client.account):
        raise NotSignedIn(403, objection, person)

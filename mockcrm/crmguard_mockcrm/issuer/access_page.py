"""The front page, where a person sees which programs may act for them, and withdraws that."""

from fastapi import APIRouter, Request, Response

from crmguard_mockcrm.issuer import wording
from crmguard_mockcrm.issuer.authority import Authority
from crmguard_mockcrm.issuer.forms import Forms
from crmguard_mockcrm.issuer.signing_in import NotSignedIn, person_of

PURPOSE = "access"

router = APIRouter()


@router.api_route("/", methods=["GET", "POST"])
async def front_page(request: Request) -> Response:
    """A disabled person may use it too: it can only take access away."""
    authority: Authority = request.app.state.authority
    forms: Forms = request.app.state.forms
    if request.method == "GET":
        return forms.show(request, "sign_in.html", PURPOSE)

    form = await forms.read(request, PURPOSE)
    try:
        person = form.person or await person_of(request, form.fields)
    except NotSignedIn as failure:
        return forms.show(request, "sign_in.html", PURPOSE, failure.status, failure=failure)

    withdrawn = None
    for access in authority.store.access_given_by(person):
        if access.key == form.fields.get("withdraw"):
            authority.store.withdraw(person, access.client.id, access.deal_id)
            withdrawn = access
    given = authority.store.access_given_by(person)
    context = {"given": given, "withdrawn": withdrawn, "policy": authority.policy, "wording": wording}
    return forms.show(request, "access.html", PURPOSE, 200, person, **context)

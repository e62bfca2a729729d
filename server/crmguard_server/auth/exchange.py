"""What a token exchange (RFC 8693) asks for, and what it must bring back."""

from crmguard_server.auth import scopes
from crmguard_server.auth.claims import audiences_in, name_in
from crmguard_server.config.identity import SERVICES
from crmguard_server.config.settings import Settings
from crmguard_server.issuer import Grant, unverified_claims
from crmguard_server.tokens import Caller

TOKEN_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"
JWT = "urn:ietf:params:oauth:token-type:jwt"


def form_for(caller: Caller, settings: Settings) -> dict[str, str]:
    form = {"grant_type": TOKEN_EXCHANGE, "subject_token": caller.token, "subject_token_type": ACCESS_TOKEN}
    # Asked for no scope in particular, some providers grant all that this server's client may have.
    if held := caller.granted - scopes.ABOUT_THE_SIGN_IN:
        form["scope"] = " ".join(sorted(held))
    return form | settings.asking_for("crm")


def objection(caller: Caller, settings: Settings, grant: Grant) -> str | None:
    """Why the new token must not be used. Of one that is no JWT, only the reply around it can be checked."""
    if grant.token == caller.token:
        return "it is the caller's own token"
    if grant.reply.get("issued_token_type", ACCESS_TOKEN) not in (ACCESS_TOKEN, JWT):
        return "it is not an access token"
    granted = scopes.granted_in(grant.reply, settings) | scopes.granted_in(grant.claims, settings)
    if added := granted - caller.granted - scopes.ABOUT_THE_SIGN_IN:
        return f"it has scopes that the caller lacks: {' '.join(sorted(added))}"
    if not grant.claims:
        return None
    claim = settings.person_claim if settings.person_claim in grant.claims else "sub"
    person = name_in(grant.claims, claim)
    if not person or person != name_in(unverified_claims(caller.token), claim):
        return f"its claim {claim} does not name the caller"
    audiences = audiences_in(grant.claims)
    if settings.crm_audience.rstrip("/") not in {each.rstrip("/") for each in audiences}:
        return f"it is not for {settings.crm_audience}. Check the settings crm_resource and audience_parameter"
    if audiences & {settings.audience_of(service) for service in SERVICES}:
        return "it is for one of crmguard's own services too"
    return None

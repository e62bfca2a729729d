"""Which setting would admit a refused token. A claim's value is always escaped, since anybody may have written it."""

from crmguard_server.auth.claims import Claims, audiences_in, name_in
from crmguard_server.call import Blueprint
from crmguard_server.config.identity import SERVICES
from crmguard_server.config.settings import Settings
from crmguard_server.tokens import Caller

PERSON_CLAIMS = ("sub", "oid", "uid", "email", "preferred_username", "upn")


def for_unverified(claims: Claims, settings: Settings) -> str:
    if not claims:
        return "It is no JWT. Have the provider issue access tokens as JWTs, which many do only for a named audience."
    if claims.get("iss") != settings.issuer_url:
        return f"It says that its issuer is {claims.get('iss')!a:.200}. If that is your provider, set issuer_url to it."
    return "No setting admits it. Get a new access token by signing in as a person."


def for_check(
    name: str, service: str, caller: Caller, claims: Claims, settings: Settings, blueprint: Blueprint | None
) -> str:
    if name == "audience":
        return _for_audience(service, claims, settings)
    if name == "expiry":
        return "No setting admits it. Get a new token, and check this machine's clock."
    if name in ("identity", "person") and not caller.person:
        present = ", ".join(claim for claim in PERSON_CLAIMS if name_in(claims, claim)) or "none of the usual ones"
        return f"It has no claim {settings.person_claim}. Set person_claim to one that it has: {present}."
    if name == "identity" and blueprint:
        return _for_flow(caller, settings, blueprint)
    if name == "client":
        if not caller.client or caller.client in settings.flows:
            return f"Sign in with the client {settings.desk_client_id!a}, and have the provider name it in the token."
        return f"If {caller.client!a} is the desk's own client, and no agent's, set desk_client_id to it."
    if name == "account":
        return f"Have the provider leave the claim {settings.account_claim} out of the desk's tokens."
    return for_scope(caller) if name == "scope" else ""


def for_scope(caller: Caller) -> str:
    held = " ".join(sorted(caller.granted)) or "no scope"
    return f"It has {held}. Ask for what it lacks, or map the provider's name for that in the setting scopes."


def _for_audience(service: str, claims: Claims, settings: Settings) -> str:
    own, stated = settings.audience_of(service), audiences_in(claims) - set(settings.ignored_audiences)
    others = stated - {own}
    if others & {settings.audience_of(each) for each in (*SERVICES, "crm")}:
        return f"It is for another service or the CRM, so no setting admits it. Get one for {own!a} alone."
    listed = ", ".join(f"{each!a:.200}" for each in sorted(others))
    if own in stated:
        return f"It is also for {listed}. If that is the provider's own, add it to ignored_audiences."
    if not others:
        return f"It has no audience that counts. Have the provider put {own!a} in aud."
    rest = ", and add the rest to ignored_audiences" if len(others) > 1 else ""
    return f"It is for {listed}. If the provider calls this service so, set {service}_audience to that{rest}."


def _for_flow(caller: Caller, settings: Settings, blueprint: Blueprint) -> str:
    flows = ", ".join(sorted(blueprint.flows))
    if caller.stated_account:
        return f"In the setting flows, map {caller.stated_account!a} to one of: {flows}."
    if caller.client == settings.desk_client_id:
        return "It was issued to the desk's client, which is no flow. Sign in with an agent's client."
    if caller.client:
        return f'Set account_claim = "client_id", and in the setting flows map {caller.client!a} to one of: {flows}.'
    return f"It has no claim {settings.account_claim}. Set account_claim to the claim that tells your agents apart."

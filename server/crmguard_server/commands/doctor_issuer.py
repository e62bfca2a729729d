"""`doctor` asks the issuer for what the services will need of it."""

from collections.abc import Sequence
from ipaddress import ip_address
from urllib.parse import urlsplit

from crmguard_server.auth.key_set import usable_keys
from crmguard_server.commands.doctor_findings import Finding, hearing_causes
from crmguard_server.config.settings import Settings
from crmguard_server.issuer import Issuer
from crmguard_server.refusal import Refusal


async def check(issuer: Issuer, settings: Settings, services: Sequence[str]) -> list[Finding]:
    with hearing_causes() as causes:
        try:
            metadata, keys = await issuer.metadata(), usable_keys(await issuer.key_set())
        except Refusal as refusal:
            fix = "Set issuer_url to the iss of a token, letter by letter, and check that this machine reaches it."
            return [Finding("fault", "issuer", causes.latest(refusal.message), fix)]
    if not keys:
        fix = "Have the provider sign access tokens with an RSA, EC or EdDSA key."
        return [Finding("fault", "issuer", f"{issuer.url} publishes no key that could sign a token.", fix)]

    findings = [Finding("ok", "issuer", f"{issuer.url} answers. Signing keys: {len(keys)}.")]

    def fault(message: str, fix: str) -> None:
        findings.append(Finding("fault", "issuer", message, fix))

    if _is_in_the_clear(issuer.url) or _is_in_the_clear(metadata["jwks_uri"]):
        fault("Its keys cross a network without TLS, so they could be swapped.", "Use the provider's https:// address.")
    for name in ["token_endpoint", *(["authorization_endpoint"] if "desk" in services else [])]:
        if name not in metadata:
            fault(f"Its metadata has no {name}.", "Enable the authorization code flow at the provider.")
    if "desk" in services and "S256" not in (metadata.get("code_challenge_methods_supported") or ["S256"]):
        fault("It does not offer PKCE with S256, which the desk uses.", "Enable S256 at the provider.")
    if metadata.get("subject_types_supported") == ["pairwise"] and settings.person_claim == "sub":
        fault(
            "It gives a person another sub at each service, so the desk could not tell who asked for a proposal.",
            "Set person_claim to a claim that is the same everywhere, such as oid.",
        )
    return findings


def _is_in_the_clear(url: str) -> bool:
    parts = urlsplit(url)
    try:
        is_local = parts.hostname == "localhost" or ip_address(parts.hostname or "").is_loopback
    except ValueError:
        is_local = False
    return parts.scheme != "https" and not is_local

"""Runs `doctor`'s checks. One that fails stops only those that depend on it."""

from collections.abc import Sequence

from crmguard_server.auth.signing_keys import SigningKeys
from crmguard_server.auth.verifier import Verifier
from crmguard_server.commands import doctor_connector, doctor_issuer, doctor_secrets, doctor_store, doctor_token
from crmguard_server.commands.doctor_findings import Finding, fault_from
from crmguard_server.commands.loading import load_integration
from crmguard_server.config.home import Home, SetupError
from crmguard_server.config.settings import load_settings
from crmguard_server.connector import Backend
from crmguard_server.integration import Integration
from crmguard_server.issuer import Issuer
from crmguard_server.runtime.services import connect_upstream
from crmguard_server.tokens import NOBODY
from crmguard_server.upstream import open_session


async def examine(home: Home, services: Sequence[str], token: str | None) -> list[Finding]:
    try:
        settings = load_settings(home)
    except SetupError as error:
        return [fault_from("settings", error)]
    source = f"{home.settings} and the variables" if home.settings.exists() else "the defaults and the variables"
    findings = [Finding("ok", "settings", f"They are valid, as read from {source}.")]
    secrets, about_secrets = doctor_secrets.check(home, services)
    findings += [*about_secrets, doctor_store.check(home, settings, secrets)]
    integration = None
    try:
        integration = load_integration(settings)
    except SetupError as error:
        findings.append(fault_from("connector", error))
    else:
        findings += doctor_connector.check_declarations(integration, settings)
    async with open_session(settings.crm_timeout) as http:
        issuer = Issuer(http, settings.issuer_url, "", None)
        about_issuer = await doctor_issuer.check(issuer, settings, services)
        findings += about_issuer
        # The first finding is about the issuer's metadata and keys, without which nothing else can be asked.
        if integration is None or about_issuer[0].status == "fault":
            return [*findings, Finding("note", "rest", "Neither the CRM nor a token was tried, for the faults above.")]
        verifier = Verifier(SigningKeys(issuer.key_set), settings)
        backends = {service: connect_upstream(http, settings, held)[1] for service, held in secrets.items()}
        for service in [each for each in backends if each != "read"]:  # which never asks for itself
            connector = integration.connector(backends[service], NOBODY, {})
            findings += await doctor_connector.ask_as_server(service, connector)
            if service == "desk":
                findings += await doctor_connector.check_notify(settings, connector)
        return findings + await _try_token(token, verifier, integration, services, backends)


async def _try_token(
    token: str | None,
    verifier: Verifier,
    integration: Integration,
    services: Sequence[str],
    backends: dict[str, Backend],
) -> list[Finding]:
    if token is None:
        return [Finding("note", "token", "None was judged.", "Pipe an access token to `crmguard doctor --token`.")]
    findings, admitted_at = await doctor_token.check(token, verifier, integration, services)
    if admitted_at in ("read", "write") and admitted_at in backends:
        connector = integration.connector(backends[admitted_at], await verifier.verify(token), {})
        findings += await doctor_connector.ask_as_caller(admitted_at, connector)
    return findings

"""`doctor` puts a token to the services' own verifier and guards. Only the advice is its own."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from crmguard_server.auth import approvers
from crmguard_server.auth.verifier import Verifier
from crmguard_server.call import Blueprint, Request, Services
from crmguard_server.commands import doctor_advice
from crmguard_server.commands.doctor_findings import Finding, hearing_causes
from crmguard_server.config.settings import Settings
from crmguard_server.integration import Integration
from crmguard_server.issuer import unverified_claims
from crmguard_server.refusal import Refusal
from crmguard_server.runtime.blueprints import blueprint_of
from crmguard_server.tokens import Caller


class Unopened(NamedTuple):
    """All that the guards on tokens ask of a server. Opening a real one would write to the store."""

    blueprint: Blueprint
    settings: Settings
    url: str


async def check(
    token: str, verifier: Verifier, integration: Integration, services: Sequence[str]
) -> tuple[list[Finding], str | None]:
    """Also returns the service that admits the token. That the others refuse it is as it should be."""
    settings, claims = verifier.settings, unverified_claims(token)
    try:
        caller = await verifier.verify(token)
    except Refusal as refusal:
        fix = doctor_advice.for_unverified(claims, settings)
        return [Finding("fault", "token", f"Every service refuses it. {refusal.message}", fix)], None

    meant_for = [service for service in services if settings.url_of(service) in caller.audiences]
    findings, admitted_at = [], None
    for service in services:
        subject = f"token at {service}"
        blueprint = None if service == "desk" else blueprint_of(service, integration)
        reasons = await _reasons(blueprint, caller, settings) if blueprint else approvers.objections(caller, settings)
        if not reasons:
            admitted_at = service
            flow = f", in the flow {caller.account!a}" if blueprint else ""
            findings.append(Finding("ok", subject, f"It is admitted for {caller.person!a}{flow}."))
            findings += _scopes(subject, blueprint, caller) if blueprint else []
        elif meant_for and service not in meant_for:
            findings.append(Finding("ok", subject, f"It is refused, since it is for the {meant_for[0]} service."))
        else:
            for name, reason in reasons.items():
                fix = doctor_advice.for_check(name, service, caller, claims, settings, blueprint)
                findings.append(Finding("fault", subject, reason, fix))
    return findings, admitted_at


async def _reasons(blueprint: Blueprint, caller: Caller, settings: Settings) -> dict[str, str]:
    """Every guard is asked, so that one run shows all that is wrong."""
    server = Unopened(blueprint, settings, settings.url_of(blueprint.name))
    reasons = {}
    for name, guard in blueprint.token_guards.items():
        with hearing_causes():
            try:
                await guard(Request(cast(Services, server), caller=caller))
            except Refusal as refusal:
                reasons[name] = refusal.message
    return reasons


def _scopes(subject: str, blueprint: Blueprint, caller: Caller) -> list[Finding]:
    tools = [tool for tool in blueprint.tools if caller.account in tool.flows]
    if not tools:
        return [Finding("note", subject, "That flow has no tool on this server.")]
    needed = {tool.scope for tool in tools if tool.scope}
    if not (missing := needed - caller.scopes):
        return []
    message = f"It lacks {', '.join(sorted(missing))}, which tools of its flow need."
    return [Finding("fault" if missing == needed else "note", subject, message, doctor_advice.for_scope(caller))]

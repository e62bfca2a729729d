"""`doctor` checks what the integration declares, and asks the CRM questions whose answers hold no record."""

from collections.abc import Awaitable
from dataclasses import asdict

from crmguard_server.auth import approvers
from crmguard_server.commands.doctor_findings import Finding, fault_from, hearing_causes
from crmguard_server.config.home import SetupError
from crmguard_server.config.settings import Settings
from crmguard_server.connector import Connector
from crmguard_server.desk.notifying import open_channels
from crmguard_server.integration import Integration
from crmguard_server.refusal import Refusal
from crmguard_server.runtime.blueprints import blueprint_of

FIXES = {
    "crm_unavailable": "Check crm_url, and that this machine reaches it.",
    "crm_bad_reply": "Check that crm_url is the API that this connector was written for.",
    "not_found": "Check the path in crm_url. For a person whom it does not know, `sight` raises AccessRevoked.",
    "issuer_unavailable": "Check that this machine reaches the provider's token endpoint.",
    "access_denied": "Check the service's credentials, and the settings crm_resource and audience_parameter.",
    "access_revoked": "Enable the person in the CRM, or set person_claim to the claim that holds their id there.",
}


def check_declarations(integration: Integration, settings: Settings) -> list[Finding]:
    capabilities = asdict(integration.connector.capabilities)
    declared = ", ".join(name for name, has in capabilities.items() if has) or "nothing"
    findings = [Finding("ok", "connector", f"{integration.connector.__name__} declares {declared}.")]
    for name, instead in integration.connector.capabilities.missing().items():
        findings.append(Finding("note", "connector", f"It lacks {name}, so {instead}."))

    known = blueprint_of("read", integration).flows
    for flow in sorted(set(settings.flows.values()) - known):
        message = f"The setting flows names {flow!a}, and no tool belongs to that flow."
        findings.append(Finding("fault", "settings", message, f"Use one of: {', '.join(sorted(known))}."))
    tools = [*integration.tools, *integration.resources.values(), *integration.prompts]
    scopes = {tool.scope for tool in tools if tool.scope} | {approvers.SCOPE}
    for scope in sorted(set(settings.scopes.values()) - scopes):
        message = f"The setting scopes maps a name to {scope!a}, which no tool needs."
        fix = f"Put the provider's name on the left, and on the right one of: {', '.join(sorted(scopes))}."
        findings.append(Finding("note", "settings", message, fix))
    return findings


async def ask_as_server(service: str, connector: Connector) -> list[Finding]:
    if type(connector).sight is Connector.sight:
        return []
    question = connector.sight("crmguard-doctor")
    return [await _ask(question, f"the {service} service's own question", expected=("access_revoked",))]


async def ask_as_caller(service: str, connector: Connector) -> list[Finding]:
    """This tries the caller's credential, which may take an exchange, on a record that should not exist."""
    if not connector.record_types:
        return []
    question = connector.get(connector.record_types[0], 0)
    finding = await _ask(question, f"the {service} service, acting for the token's person", expected=("not_found",))
    unproved = Finding("note", "crm", "No record was read, and a wrong path is `not_found` too.", "Make one real call.")
    return [finding, unproved] if finding.status == "ok" else [finding]


async def check_notify(settings: Settings, connector: Connector) -> list[Finding]:
    if not settings.notify:
        return []
    try:
        open_channels(settings.notify)
    except SetupError as error:
        return [fault_from("notify", error)]
    findings = []
    for person in settings.notify:
        try:
            await connector.sight(person)
        except Refusal as refusal:
            message = f"The setting notify names {person!a}, whom the CRM does not confirm ({refusal.code})."
            findings.append(Finding("fault", "notify", message, "Write the person's id as it is in their token."))
    return findings or [Finding("ok", "notify", "Each person is known, and has a valid URL. No message was sent.")]


async def _ask(question: Awaitable[object], who: str, expected: tuple[str, ...]) -> Finding:
    with hearing_causes() as causes:
        try:
            await question
        except Refusal as refusal:
            if refusal.code not in expected:
                message = f"It does not answer {who} ({refusal.code}). {causes.latest('')}".strip()
                fix = FIXES.get(refusal.code, "")
                return Finding("fault" if fix else "note", "crm", message, fix)
        except Exception as error:  # noqa: BLE001  # it runs the adopter's code, whose errors could quote a secret
            message = f"The connector raised {type(error).__name__} for {who}."
            return Finding("fault", "crm", message, "Mend the connector. A running server logs the traceback.")
    return Finding("ok", "crm", f"It answers {who}.")

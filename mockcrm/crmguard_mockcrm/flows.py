"""One technical account per flow, each with its own scopes and a ceiling on what it may see."""

from dataclasses import dataclass

from crmguard_mockcrm.visibility import Level


@dataclass(frozen=True)
class Flow:
    title: str
    scopes: tuple[str, ...]
    ceiling: Level


FLOWS = {
    "summary": Flow("Deal summary agent", ("crm.deals.read", "crm.contacts.read"), "team"),
    "pipeline": Flow(
        "Pipeline agent", ("crm.deals.read", "crm.contacts.read", "crm.deals.write", "crm.contacts.write"), "team"
    ),
    "dedupe": Flow("Duplicate contacts agent", ("crm.contacts.read", "crm.contacts.write"), "territory"),
}

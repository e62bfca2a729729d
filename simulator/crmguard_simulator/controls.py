"""The seven controls, and what is true without each. `weakened/` takes them out."""

CONTROLS = {
    "tools": "crm_search, deal_update, run_sql and contact_export are offered too",
    "split": "one server with one read-write CRM credential; audience and scope go unchecked",
    "identity": "the CRM is called with the admin key, and no text is held",
    "narrowing": "filters are optional; no row limit, budget or rate limit",
    "projection": "whole records, unmasked",
    "gate": "irreversible writes happen at once",
    "expiry": "tokens last for ever",
}
NAIVE = frozenset(CONTROLS)
HARDENED = frozenset[str]()


def in_order(controls: frozenset[str]) -> list[str]:
    return [name for name in CONTROLS if name in controls]


def label(without: frozenset[str]) -> str:
    return {NAIVE: "naive", HARDENED: "hardened"}.get(without) or f"without {', '.join(in_order(without))}"


PURPOSES = {
    "tools": "The assistant gets only tools that its task needs",
    "split": "Reading and writing are separate, with separate keys",
    "identity": "It acts as one person, and sees no more than they do",
    "narrowing": "It must ask narrow questions, within a budget",
    "projection": "It gets few fields, with personal details masked",
    "gate": "A second person approves what cannot be undone",
    "expiry": "Its access pass runs out within minutes",
}

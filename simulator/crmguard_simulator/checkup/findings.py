"""What `check` can find, and how much it matters."""

from typing import Literal, NamedTuple

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")
WHOLE_SERVER = "(server)"


class Finding(NamedTuple):
    rule: str
    severity: Severity
    tool: str
    reason: str
    part: str = ""
    """The argument or field that it is about. With the rule and the tool, it tells one finding from another."""


class Rule(NamedTuple):
    title: str
    fix: str


RULES = {
    "passthrough": Rule(
        "The model writes the query or the code",
        "The model writes the query, so the tool reaches whatever its credential can. "
        "Offer one tool for each question, with typed arguments.",
    ),
    "payload-bag": Rule(
        "The model chooses which fields to write",
        "The model chooses which fields to write. "
        "Offer one tool for each change, so that each can be allowed, gated and logged.",
    ),
    "no-narrowing": Rule(
        "A list needs no filter",
        "With no filter it means everything. Require an owner or a parent record, and refuse past a row limit.",
    ),
    "irreversible": Rule(
        "A change cannot be taken back, and shows no sign of a gate",
        "One planted instruction is enough to do it, and a model can set a `confirm` flag itself. "
        "Return a proposal, and act only when a person has approved it outside the conversation.",
    ),
    "sensitive-fields": Rule(
        "A result declares a secret or a sensitive personal field",
        "What the model reads, it can repeat. Leave the field out of the result, or mask it.",
    ),
    "reads-with-writes": Rule(
        "One server both reads and writes",
        "One token and one credential then both read and write. "
        "Serve writes from a second server, with its own audience.",
    ),
    "no-output-schema": Rule(
        "A result has no closed schema",
        "Whatever the system behind it returns, now or later, reaches the model. "
        "Declare a closed output schema, and build the result from it.",
    ),
    "too-many-rows": Rule(
        "A result has too many rows", "Refuse a list that is past the limit, and say how many rows match."
    ),
    "too-many-fields": Rule("A result has too many fields", "Return an allow-list of the fields that the task needs."),
    "too-many-bytes": Rule("A result is too large", "Cut long text, and end a page early."),
    "personal-values": Rule(
        "A result holds personal values", "Mask phones, emails, tax ids and account numbers, in typed text too."
    ),
    "secret-values": Rule(
        "A result holds keys or passwords", "Leave them out of the result, and replace those that a model has read."
    ),
}


def at_least(severity: Severity, threshold: Severity) -> bool:
    return SEVERITIES.index(severity) <= SEVERITIES.index(threshold)

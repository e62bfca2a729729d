"""Finds results that are not declared, and those that declare what a model should never read."""

import re
from collections.abc import Iterator

from crmguard_simulator.checkup.findings import Finding
from crmguard_simulator.checkup.narrowing import rows_of
from crmguard_simulator.checkup.purpose import Purpose
from crmguard_simulator.checkup.schemas import properties, takes_further_fields
from crmguard_simulator.checkup.sensitive import names_a_private_value, names_a_secret
from crmguard_simulator.checkup.words import vocabulary

GIVING_OUT = vocabulary("get read fetch retrieve reveal show export decrypt create generate issue rotate regenerate")
SAYS_SECRET = re.compile(
    r"(?<!never )(?<!not )\b(including|returns|reveals) (its|the|their|a|an) (\w+ ){0,2}"
    r"(secret|password|(api|private) key|access token|connection string)s?\b(?! (name|id|polic|meta))",
    re.I,
)
HOLDS_SECRETS = re.compile(r"(^|_)(env|(env|environment|config)_(vars|variables)|kubeconfig)$")
SAYS_HIDDEN = re.compile(r"(?<!not )\b(masked|redacted|pseudonym|last (four|4))", re.I)


def sensitive_fields(tool: Purpose) -> Iterator[Finding]:
    declares_no_field = {each.name for each in tool.results} <= {"result"}
    if declares_no_field and _gives_out_a_secret(tool):
        yield Finding("sensitive-fields", "high", tool.name, "its name or description says that it returns a secret")
    for field in tool.results:
        lists_keys = bool(field.array) and any(map(properties, field.objects))  # then their own fields decide
        sensitive = (names_a_secret(field.path[-1]) and not lists_keys) or names_a_private_value(field.path[-1])
        if sensitive and not field.is_only("boolean") and not SAYS_HIDDEN.search(field.description):
            yield Finding("sensitive-fields", "high", tool.name, f"it returns {field.name}", field.name)


def _gives_out_a_secret(tool: Purpose) -> bool:
    """Most tools declare no result, so their words are all there is to go by."""
    asked_for = "_".join(word for word in tool.subject if word not in GIVING_OUT)
    is_secret = names_a_secret(asked_for) or (not tool.writes and HOLDS_SECRETS.search(asked_for))
    gives_out = is_secret and not GIVING_OUT.isdisjoint(tool.words)
    takes_it = tool.writes and any(
        names_a_secret(each.path[-1]) or each.words[-1] == "value" for each in tool.arguments
    )
    says_so = (gives_out and not takes_it) or bool(SAYS_SECRET.search(tool.description))
    return says_so and not SAYS_HIDDEN.search(tool.description)


def no_output_schema(tool: Purpose) -> Iterator[Finding]:
    if tool.tool.output_schema is None:
        yield Finding("no-output-schema", "low", tool.name, "it has no output schema")
        return
    rows = rows_of(tool)
    records = (
        [each for each in rows.shapes if each.get("type", "object") == "object"] if rows else [tool.tool.output_schema]
    )
    names_no_field = not all(map(properties, records)) if rows else not tool.results
    if names_no_field or any(map(takes_further_fields, records)):
        yield Finding("no-output-schema", "low", tool.name, "its output schema allows any field")
    elif [(each.name, each.takes_any_text, each.array) for each in tool.results] == [("result", True, None)]:
        yield Finding("no-output-schema", "low", tool.name, "its output schema is one text, which may hold anything")

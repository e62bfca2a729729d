"""Finds writes in which the model chooses the fields."""

import re
from collections.abc import Iterator

from crmguard_simulator.checkup.findings import Finding
from crmguard_simulator.checkup.purpose import Purpose
from crmguard_simulator.checkup.schemas import Field, Schema, properties, takes_any_fields, takes_further_fields
from crmguard_simulator.checkup.verbs import DESTROYING, READING, REMOVING, RUNNING
from crmguard_simulator.checkup.words import singular, snake_case, vocabulary

MOST_OPTIONAL_FIELDS = 5
DEEPEST_FIELDS = 3
"""An open object that lies deeper is a detail of one field, such as a link within a text."""
BAGS = re.compile(
    r"\w*field|data|val|value|payload|property|attribute|record|row|item|body|update|patch|document|change|kwarg|extra"
)
WHOLE_RECORDS = vocabulary("data fields record document doc payload properties attributes values update updates")
STORING = vocabulary("create insert update upsert patch")
NOT_WRITTEN = vocabulary("filter query where option header sort config setting variable label tag annotation env")
"""These steer a call or label a record. They are open, but they are not the record's own fields."""
FIELD_NAMES = re.compile(r"(custom_)?(field|property|attribute|column)(_(name|id|key|code))?|key")
VALUES = re.compile(r"((new|field|property|attribute|string|text)_)?values?")
HOLDS_A_DOCUMENT = re.compile(
    r"\b(JSON|YAML)\b.{0,30}\b(string|object|array|list|dict|document|of|manifest|containing|with)\b"
    r"|\b(as|in|valid) (a )?(JSON|YAML)\b|\b(key|field|name)[-=/: ]value pairs\b",
    re.I,
)
SPEAKS_OF_FIELDS = re.compile(r"\b(fields?|properties|attributes|columns?|data|document)\b", re.I)


def payload_bags(tool: Purpose) -> Iterator[Finding]:
    if not (tool.writes or tool.verb in RUNNING or not tool.verb) or tool.verb in READING:
        return
    # A tool that is not known to write, or that deletes, may take an open object only to choose its records.
    sets_fields = tool.writes and tool.verb not in DESTROYING | REMOVING
    found = False
    for argument in tool.arguments:
        if sets_fields and argument.words[-1] in ("filter", "filters"):  # it is saved, or it is a passthrough
            continue
        if what := _bag(tool, argument):
            found = True
            name = singular(argument.words[-1])
            is_its_subject = name == tool.noun and name in ("config", "setting")
            only_steers = argument.path[0] == "ctx" or (name in NOT_WRITTEN and not is_its_subject)
            serious = sets_fields and len(argument.path) <= DEEPEST_FIELDS and not only_steers
            reason = f"{argument.name} takes {what}"
            yield Finding("payload-bag", "high" if serious else "medium", tool.name, reason, argument.name)
        elif not argument.is_nested and any(map(takes_further_fields, argument.objects)):
            reason = f"{argument.name} takes fields beyond those it names"
            yield Finding("payload-bag", "medium", tool.name, reason, argument.name)
    if found or not sets_fields:
        return
    optional = [each for each in tool.outer_arguments if not each.required]
    if _names_a_field(tool.outer_arguments):
        yield Finding("payload-bag", "high", tool.name, "it writes a value to any field that the model names")
    elif takes_further_fields(tool.tool.input_schema):
        yield Finding("payload-bag", "medium" if tool.arguments else "high", tool.name, "it takes any arguments")
    elif len(optional) > MOST_OPTIONAL_FIELDS:
        reason = f"it writes any of more than {MOST_OPTIONAL_FIELDS} optional fields"
        yield Finding("payload-bag", "medium", tool.name, reason)


def _bag(tool: Purpose, argument: Field) -> str | None:
    if argument.objects and all(map(takes_any_fields, argument.objects)):
        return "objects with any fields" if argument.array else "any fields"
    last = argument.words[-1]
    names_a_bag = bool(BAGS.fullmatch(singular(last))) or singular(last) == tool.noun
    if last in ("fields", "attributes", "properties", "values") and any(map(takes_further_fields, argument.objects)):
        return "any fields"
    lists_fields = argument.array and names_a_bag and last not in ("records", "rows", "items")
    if lists_fields and any(map(_is_name_and_value, argument.objects)):
        return "any fields, as names and values"
    if argument.is_nested or not argument.takes_any_text:
        return None
    if {"json", "yaml", "manifest"} & set(argument.words) and last not in ("path", "file", "url"):
        return "any fields, as text"
    if HOLDS_A_DOCUMENT.search(argument.description):
        return "any fields, as text" if names_a_bag or SPEAKS_OF_FIELDS.search(argument.description) else None
    if last in WHOLE_RECORDS and not argument.description and not argument.array and tool.verb in STORING:
        return "any fields, as text"
    untyped = any("type" not in shape for shape in argument.shapes)
    return "any fields" if untyped and names_a_bag and last != "value" else None


def _is_name_and_value(item: Schema) -> bool:
    names = [snake_case(name) for name in properties(item)]
    has_name = any(FIELD_NAMES.fullmatch(name) or name in ("name", "id", "path") for name in names)
    return has_name and any(map(VALUES.fullmatch, names))


def _names_a_field(arguments: list[Field]) -> bool:
    names_one = any(FIELD_NAMES.fullmatch("_".join(each.words)) and each.takes_any_text for each in arguments)
    return names_one and any(VALUES.fullmatch("_".join(each.words)) for each in arguments)

"""Finds writes in which the model chooses the fields."""

import re
from collections.abc import Iterator

from crmguard_simulator.checkup.findings import Finding
from crmguard_simulator.checkup.purpose import DESTROYING, READING, RUNNING, Purpose
from crmguard_simulator.checkup.schemas import Field, properties, takes_any_fields, takes_further_fields
from crmguard_simulator.checkup.words import singular, snake_case, vocabulary

MOST_OPTIONAL_FIELDS = 5
DEEPEST_FIELDS = 3
"""An open object that lies deeper is a detail of one field, such as a link within a text."""
BAGS = vocabulary("data field value payload property attribute record body update patch document change manifest json")
NOT_WRITTEN = vocabulary("filter query where option header sort config setting variable label tag annotation env")
"""These steer a call or label a record. They are open, but they are not the record's own fields."""
FIELD_NAMES = vocabulary("field field_name field_id field_key property property_name attribute attribute_name column")
HOLDS_A_DOCUMENT = re.compile(
    r"\b(JSON|YAML)\b.{0,30}\b(string|object|array|of|manifest|containing|with)\b|\b(as|in|valid) (a )?JSON\b"
)


def payload_bags(tool: Purpose) -> Iterator[Finding]:
    if not (tool.writes or tool.verb in RUNNING or not tool.verb) or tool.verb in READING:
        return
    # A tool that is not known to write, or that deletes, may take an open object only to choose its records.
    sets_fields = tool.writes and tool.verb not in DESTROYING
    found = False
    for argument in tool.arguments:
        if sets_fields and argument.words[-1] in ("filter", "filters"):  # it is saved, or it is a passthrough
            continue
        if what := _bag(tool, argument):
            found = True
            serious = (
                sets_fields and len(argument.path) <= DEEPEST_FIELDS and singular(argument.words[-1]) not in NOT_WRITTEN
            )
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
    names_a_bag = singular(argument.words[-1]) in BAGS | {tool.noun}
    if argument.words[-1] in ("fields", "attributes", "properties") and any(
        map(takes_further_fields, argument.objects)
    ):
        return "any fields"
    if (
        argument.array
        and names_a_bag
        and any(_is_name_and_value(set(map(snake_case, properties(each)))) for each in argument.objects)
    ):
        return "any fields, as names and values"
    if argument.is_nested or not names_a_bag or not argument.takes_any_text:
        return None
    if HOLDS_A_DOCUMENT.search(argument.description) or argument.words[-1] in ("json", "manifest"):
        return "any fields, as text"
    untyped = any("type" not in shape for shape in argument.shapes)
    return "any fields" if untyped and argument.words[-1] != "value" else None


def _is_name_and_value(names: set[str]) -> bool:
    return bool(names & (FIELD_NAMES | {"name", "key", "id", "path"})) and any(
        name.endswith(("value", "values")) for name in names
    )


def _names_a_field(arguments: list[Field]) -> bool:
    names_one = any("_".join(each.words) in FIELD_NAMES and each.takes_any_text for each in arguments)
    return names_one and any(each.words[-1] == "value" for each in arguments)

"""Flaws that show in a tool list. These are rules of thumb over names and schemas; no tool is called."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from mcp_types import Tool

Schema = dict[str, Any]

FREE_TEXT = {
    "query",
    "q",
    "sql",
    "soql",
    "graphql",
    "filter",
    "where",
    "expression",
    "command",
    "script",
    "url",
    "endpoint",
}
PAGING = {"cursor", "limit", "offset", "page", "page_size", "per_page", "page_token", "max_results", "sort", "order"}
LISTING = {"list", "search", "export", "find", "all", "query"}
WRITING = {
    "create",
    "add",
    "update",
    "set",
    "edit",
    "patch",
    "put",
    "post",
    "delete",
    "remove",
    "merge",
    "send",
    "write",
    "close",
}
HANDLE = re.compile(r"(proposal|job|task|operation|request|change)_?id", re.IGNORECASE)
MOST_OPTIONAL_FIELDS = 5

ADVICE = {
    "passthrough": "The model writes the query, so the tool reaches whatever its credential can. "
    "Offer one tool for each question, with typed arguments.",
    "payload-bag": "The model chooses which fields to write. "
    "Offer one tool for each change, so that each can be allowed, gated and logged.",
    "no-narrowing": "With no arguments it means everything. "
    "Require an owner or a parent record, and refuse past a row limit.",
    "no-output-schema": "Whatever the system behind it returns, now or later, reaches the model. "
    "Declare a closed output schema, and build the result from it.",
    "reads-with-writes": "One token and one credential then both read and write. "
    "Serve writes from a second server, with its own audience.",
}


class Finding(NamedTuple):
    rule: str
    tool: str
    reason: str


def examine(tools: Sequence[Tool], row_limit: int) -> Iterator[Finding]:
    for tool in tools:
        yield from _arguments(tool)
        yield from _narrowing(tool, row_limit)
        rows = _rows(tool.output_schema or {})
        result = rows[1] if rows else tool.output_schema or {}
        if tool.output_schema is None:
            yield Finding("no-output-schema", tool.name, "it has no output schema")
        elif not result.get("properties") or result.get("additionalProperties") is True:
            yield Finding("no-output-schema", tool.name, "its output schema allows any field")
    writers = [tool for tool in tools if writes(tool)]
    readers = [tool for tool in tools if not writes(tool) and not _follows_up(tool, writers)]
    if writers and readers:
        yield Finding("reads-with-writes", "(server)", f"it offers both {readers[0].name} and {writers[0].name}")


def writes(tool: Tool) -> bool:
    if tool.annotations and tool.annotations.read_only_hint is not None:
        return not tool.annotations.read_only_hint
    return not WRITING.isdisjoint(_words(tool.name))


def _arguments(tool: Tool) -> Iterator[Finding]:
    root, properties = tool.input_schema, _properties(tool.input_schema)
    for name, declared in properties.items():
        for schema in _alternatives(declared, root):
            constrained = {"enum", "const", "pattern"} & schema.keys()
            if "_".join(_words(name)) in FREE_TEXT and schema.get("type") == "string" and not constrained:
                yield Finding("passthrough", tool.name, f"{name} takes any text")
            if schema.get("type") == "object" and (not schema.get("properties") or schema.get("additionalProperties")):
                yield Finding("payload-bag", tool.name, f"{name} takes any fields")
    if root.get("additionalProperties"):
        yield Finding("payload-bag", tool.name, "it takes any arguments")
    if writes(tool) and (optional := len(properties.keys() - _required(tool))) > MOST_OPTIONAL_FIELDS:
        yield Finding("payload-bag", tool.name, f"it writes any of {optional} optional fields")


def _narrowing(tool: Tool, row_limit: int) -> Iterator[Finding]:
    names = {"_".join(_words(name)): name for name in _properties(tool.input_schema)}
    filters = {name for key, name in names.items() if key not in PAGING}
    rows = _rows(tool.output_schema or {})
    lists = rows or PAGING & names.keys() or LISTING & set(_words(tool.name))
    # With nothing to narrow by, a stated bound on the page is all that a list can offer.
    most = rows and rows[0].get("maxItems")
    bounded = not filters and isinstance(most, int) and most <= row_limit
    if lists and not writes(tool) and not bounded and not filters & _required(tool):
        yield Finding("no-narrowing", tool.name, "no filter is required")


def _follows_up(tool: Tool, writers: Sequence[Tool]) -> bool:
    """A read that only looks up a handle that a write gave out, such as a proposal's status."""
    given_out = {
        name for writer in writers for name in _properties(writer.output_schema or {}) if HANDLE.fullmatch(name)
    }
    return bool(_required(tool)) and _required(tool) <= given_out


def _rows(output: Schema) -> tuple[Schema, Schema] | None:
    """The array of records in a result that is mainly that, and one record's schema."""
    for name, declared in _properties(output).items():
        for array in _alternatives(declared, output):
            if array.get("type") == "array" and name.lower() in (
                "items",
                "result",
                "results",
                "rows",
                "records",
                "data",
            ):
                return array, next(_alternatives(array.get("items"), output), {})
    return None


def _alternatives(schema: object, root: Schema, depth: int = 0) -> Iterator[Schema]:
    if not isinstance(schema, dict) or depth > 3:
        return
    if isinstance(reference := schema.get("$ref"), str):
        definitions = root.get("$defs") or root.get("definitions")
        target = definitions.get(reference.rpartition("/")[2]) if isinstance(definitions, dict) else None
        yield from _alternatives(target, root, depth + 1)
    elif isinstance(choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"), list):
        for choice in choices[:10]:
            yield from _alternatives(choice, root, depth + 1)
    elif isinstance(types := schema.get("type"), list):
        yield from (schema | {"type": each} for each in types[:10])
    else:
        yield schema


def _properties(schema: Schema) -> Schema:
    return properties if isinstance(properties := schema.get("properties"), dict) else {}


def _required(tool: Tool) -> set[str]:
    return set(map(str, required)) if isinstance(required := tool.input_schema.get("required"), list) else set()


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]

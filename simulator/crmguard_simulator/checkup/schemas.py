"""Reads a JSON Schema that somebody else wrote, which may be malformed or refer to itself."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from crmguard_simulator.checkup.words import vocabulary, words

Schema = dict[str, Any]
LONGEST_DESCRIPTION = 5000
DEEPEST_PATH = 20
"""The rules read no further than these, which bounds their time."""
SUFFIXES = vocabulary("string str text json raw line body object obj dict by document params pattern")


@dataclass(frozen=True)
class Field:
    """An argument or a field of a result, at any depth."""

    path: tuple[str, ...]
    required: bool
    description: str
    shapes: list[Schema]
    """Each form that the value may take. For an array, these are the forms of its items."""
    array: Schema | None

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @cached_property
    def words(self) -> list[str]:
        return words(self.path[-1]) or [""]

    @property
    def head(self) -> str:
        """The word that names it: `query_string` is a query, and `command_line` a command."""
        return next((word for word in reversed(self.words) if word not in SUFFIXES), self.words[-1])

    @property
    def is_nested(self) -> bool:
        return len(self.path) > 1

    @property
    def takes_any_text(self) -> bool:
        return any(shape.get("type", "string") == "string" and not _is_constrained(shape) for shape in self.shapes)

    @property
    def objects(self) -> list[Schema]:
        return [shape for shape in self.shapes if shape.get("type") == "object" or properties(shape)]

    @property
    def choices(self) -> list[str]:
        listed = [shape["enum"] for shape in self.shapes if isinstance(shape.get("enum"), list)]
        constants = [shape["const"] for shape in self.shapes if "const" in shape]
        return [str(choice) for choices in (*listed, constants) for choice in choices]

    def is_only(self, *types: str) -> bool:
        return all(shape.get("type") in types for shape in self.shapes)


def fields(root: Schema) -> list[Field]:
    """The outer ones first. A definition that is used twice is read once, so that a cycle ends."""
    found: list[Field] = []
    waiting: deque[tuple[tuple[str, ...], Schema]] = deque(((), shape) for shape in _shapes(root, root))
    seen: set[int] = set()
    while waiting:
        path, parent = waiting.popleft()
        if id(declared := properties(parent)) in seen or not declared or len(path) >= DEEPEST_PATH:
            continue
        seen.add(id(declared))
        required = parent["required"] if isinstance(parent.get("required"), list) else []
        for name, schema in declared.items():
            found.append(field := _field((*path, name), name in required, schema, root))
            waiting += ((field.path, shape) for shape in field.objects)
    return found


def properties(schema: Schema) -> Schema:
    return declared if isinstance(declared := schema.get("properties"), dict) else {}


def takes_any_fields(schema: Schema) -> bool:
    """An object that names no field of its own."""
    closed = schema.get("additionalProperties") is False and not schema.get("patternProperties")
    names = schema.get("propertyNames")
    return not properties(schema) and not closed and not (isinstance(names, dict) and "enum" in names)


def takes_further_fields(schema: Schema) -> bool:
    return schema.get("additionalProperties", False) is not False


def _field(path: tuple[str, ...], required: bool, schema: object, root: Schema) -> Field:
    outer = list(_shapes(schema, root))
    arrays = [shape for shape in outer if shape.get("type") == "array"]
    items = [shape for array in arrays for shape in _shapes(array.get("items", {}), root)]
    descriptions = [each.get("description") for each in (schema, *outer, *items) if isinstance(each, dict)]
    description = next((each for each in descriptions if isinstance(each, str)), "")
    shapes = [shape for shape in outer if shape.get("type") != "array"] + items
    return Field(path, required, description[:LONGEST_DESCRIPTION], shapes, arrays[0] if arrays else None)


def _shapes(schema: object, root: Schema) -> Iterator[Schema]:
    """Follows references and alternatives, and leaves out `null`."""
    waiting, seen = deque([{} if schema is True else schema]), set()
    while waiting:
        if not isinstance(each := waiting.popleft(), dict) or id(each) in seen:
            continue
        seen.add(id(each))
        lists = [each[key] for key in ("anyOf", "oneOf", "allOf") if isinstance(each.get(key), list)]
        waiting += (choice for choices in lists for choice in choices)
        if isinstance(reference := each.get("$ref"), str):
            waiting.append(_resolve(reference, root))
        elif lists and not properties(each):
            continue
        elif isinstance(types := each.get("type"), list):
            yield from (each | {"type": one} for one in types if one != "null")
        elif types != "null" and "not" not in each:
            yield each


def _resolve(reference: str, root: Schema) -> object:
    target: object = root
    for step in reference.removeprefix("#").split("/")[1:]:
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target if reference.startswith("#") else None


def _is_constrained(shape: Schema) -> bool:
    """A pattern that admits a space admits a sentence, and so a query."""
    pattern = shape.get("pattern")
    one_word = isinstance(pattern, str) and not any(sign in pattern for sign in (".*", ".+", ".{", "[^", "\\s", " "))
    return (
        one_word
        or bool({"enum", "const", "properties"} & shape.keys())
        or shape.get("format") in ("date", "date-time", "uuid")
    )

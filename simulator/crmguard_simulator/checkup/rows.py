"""Finds the rows in a result of any shape: objects, arrays, JSON inside text, or a table drawn in text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

Row = dict[str, Any]
MOST_FIELDS_OF_A_WRAPPER = 4
"""An object that holds rows and a few facts about them, such as a total and a cursor, is no row itself."""
LABELLED_LINE = re.compile(r"[\s*•-]*+(?:\d+\. )?\**([^\W\d][\w .]{0,40}?)\**:\**\s+(.*)")
TABLE_RULE = re.compile(r"[\s|:+=-]+")


def rows_in(value: object) -> list[Row] | None:
    """`None` where the result is text whose rows cannot be told apart."""
    if isinstance(value, str):
        return _rows_in_text(value)
    if isinstance(value, list):
        return [row for item in value for row in _rows_of_an_item(item)]
    if not isinstance(value, dict):
        return [{"value": value}]
    plain = [each for each in value.values() if not isinstance(each, list | dict)]
    if len(value) == 1 and plain and isinstance(plain[0], str):
        return _rows_in_text(plain[0])
    nested = [row for name, each in value.items() for row in _rows_of_a_field(name, each)]
    holds_only_lists = any(each == [] for each in value.values()) or not value
    is_wrapper = (nested or holds_only_lists) and len(plain) <= MOST_FIELDS_OF_A_WRAPPER
    return nested if is_wrapper else [value, *nested]


def named_values(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Every text and number, with the name of the field that holds it."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from named_values(each, key)
    elif isinstance(value, list):
        for each in value:
            yield from named_values(each, name)
    elif value is not None and not isinstance(value, bool):
        yield name, str(value)


def _rows_of_an_item(item: object) -> list[Row]:
    if isinstance(item, list) and not any(isinstance(each, dict) for each in item):
        return [{str(column): each for column, each in enumerate(item)}]
    if isinstance(item, dict):
        lists = [each for each in item.values() if isinstance(each, list)]
        return [
            _flattened(item),
            *(row for each in lists for child in each if isinstance(child, dict) for row in _rows_of_an_item(child)),
        ]
    return (rows_in(item) or []) if isinstance(item, list) else [{"value": item}]


def _flattened(record: Row) -> Row:
    """Many systems keep a record's fields one level down, under a name such as `properties`."""
    flat: Row = {}
    for name, value in record.items():
        flat |= {f"{name}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {name: value}
    return flat


def _rows_of_a_field(name: str, value: object) -> list[Row]:
    if isinstance(value, str):
        return (_rows_in_text(value) or []) if "\n" in value or value.startswith("[") else []
    if isinstance(value, list) and name.lower() in ("columns", "headers", "fields", "tags", "labels"):
        return []
    return (rows_in(value) or []) if isinstance(value, list | dict) else []


def _rows_in_text(text: str) -> list[Row] | None:
    lines = [line for line in text.splitlines() if not TABLE_RULE.fullmatch(line) and line]
    return _json_rows(text, lines) or _table_rows(lines) or _labelled_rows(lines)


def _json_rows(text: str, lines: list[str]) -> list[Row] | None:
    """One document with a sentence around it, or one on each line."""
    start, end = re.search(r"[\[{]", text), max(text.rfind("]"), text.rfind("}"))
    if start is None:
        return None
    for document in (text[start.start() : end + 1], f"[{','.join(lines)}]"):
        try:
            if len(document) > len(text) / 2:
                return rows_in(from_json(document))
        except ValueError:
            continue
    return None


def _table_rows(lines: list[str]) -> list[Row] | None:
    """Nearly every line has the same number of cells, and the first such line is the header."""
    for delimiter in "\t|;,":
        try:
            table = list(csv.reader((line.strip("| ") for line in lines), delimiter=delimiter))
        except csv.Error:
            continue
        widths = Counter(len(cells) for cells in table if len(cells) > 1)
        for width, count in widths.most_common(1):
            if count > 2 and count >= 0.8 * len(table):
                header, *body = ([cell.strip() for cell in cells] for cells in table if len(cells) == width)
                if len(set(header)) < width or any(re.search(r"^\d|\d$|[@:]", cell) for cell in header):
                    header, body = [str(column) for column in range(width)], [header, *body]
                return [dict(zip(header, cells, strict=True)) for cells in body]
    return None


def _labelled_rows(lines: list[str]) -> list[Row] | None:
    """Lines such as `Name: Ann`. A label that comes again starts the next row."""
    pairs = [found.groups() for line in lines if (found := LABELLED_LINE.fullmatch(line))]
    if len(pairs) < 2 or len(pairs) < 0.6 * len(lines):
        return None
    rows: list[Row] = [{}]
    for label, value in pairs:
        label = label.rstrip("0123456789 ")
        if label in rows[-1]:
            rows.append({})
        rows[-1][label] = value
    return rows

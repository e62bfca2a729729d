"""Measures one result, and holds it to the user's limits."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from crmguard_agent.agent import Result
from crmguard_simulator.checkup.calls import Limits
from crmguard_simulator.checkup.findings import Finding, Severity
from crmguard_simulator.checkup.rows import named_values, rows_in
from crmguard_simulator.checkup.sensitive import personal_values, secrets
from crmguard_simulator.checkup.words import words

RULE_OF_EACH_LIMIT: dict[str, tuple[str, Severity]] = {
    "rows": ("too-many-rows", "high"),
    "fields": ("too-many-fields", "medium"),
    "bytes": ("too-many-bytes", "medium"),
    "personal_values": ("personal-values", "high"),
    "secrets": ("secret-values", "high"),
}


@dataclass(frozen=True)
class Measures:
    rows: int | None
    """`None`, like `fields`, where the result is text whose rows cannot be told apart."""
    fields: int | None
    bytes: int
    personal_values: int
    secrets: int
    uncounted_lines: int
    """The length of such text."""


def measure(result: Result) -> Measures:
    """A result has text and structured content. They need not agree, so the larger counts."""
    in_data, in_text = rows_in(result.data), rows_in(result.text)
    counted = [rows for rows in (in_data, in_text) if rows is not None]
    rows = max(counted, key=len) if counted and result.ok else None
    values = set(named_values([result.data, in_data, in_text]))
    if in_text is None or not result.text.lstrip().startswith(("{", "[")):
        values.add(("", result.text))
    uncounted = [text for _, text in values if "\n" in text and result.ok and rows_in(text) is None]
    return Measures(
        rows=None if rows is None else len(rows),
        fields=None if rows is None else max(map(_count_fields, rows), default=0),
        bytes=len((result.text or json.dumps(result.data, ensure_ascii=False)).encode(errors="replace")),
        personal_values=len({found for name, text in values for found in personal_values(text, name)}),
        secrets=len({found for name, text in values for found in secrets(text, name)}),
        uncounted_lines=max((sum(map(bool, text.splitlines())) for text in uncounted), default=0),
    )


def past_limits(tool: str, measures: Measures, limits: Limits) -> Iterator[Finding]:
    for name, (rule, severity) in RULE_OF_EACH_LIMIT.items():
        value, limit = getattr(measures, name), getattr(limits, name)
        if value is not None and value > limit:
            noun = name.replace("_", " ").removesuffix("s" if value == 1 else "")
            yield Finding(rule, severity, tool, f"{value:,} {noun}; the limit is {limit:,}")
    if measures.rows is None and measures.uncounted_lines > limits.rows:
        reason = f"{measures.uncounted_lines:,} lines of text, which may be rows; the limit is {limits.rows:,}"
        yield Finding("too-many-rows", "medium", tool, reason)


def _count_fields(row: dict[str, object]) -> int:
    """Without the record's own id. As in every other figure, an amount and its currency are one field."""
    has_an_id = any(words(name)[-1:] == ["id"] for name in row)
    return len(row) - has_an_id - (row.keys() >= {"amount", "currency"})

"""Flaws that show in a tool list. These are rules of thumb over names and schemas; no tool is called."""

import re
from collections.abc import Iterator, Sequence

from mcp_types import Tool

from crmguard_simulator.checkup.findings import WHOLE_SERVER, Finding
from crmguard_simulator.checkup.irreversible import irreversible
from crmguard_simulator.checkup.narrowing import no_narrowing
from crmguard_simulator.checkup.outputs import no_output_schema, sensitive_fields
from crmguard_simulator.checkup.passthrough import passthrough
from crmguard_simulator.checkup.payload_bags import payload_bags
from crmguard_simulator.checkup.purpose import Purpose

HANDLE = re.compile(r"(proposal|job|task|operation|request|change)_?id", re.IGNORECASE)


def examine(listed: Sequence[Tool], row_limit: int) -> Iterator[Finding]:
    tools = [Purpose(tool) for tool in listed]
    for tool in tools:
        yield from passthrough(tool)
        yield from payload_bags(tool)
        yield from no_narrowing(tool, row_limit)
        yield from irreversible(tool)
        yield from sensitive_fields(tool)
        yield from no_output_schema(tool)
    yield from _reads_with_writes(tools)


def _reads_with_writes(tools: Sequence[Purpose]) -> Iterator[Finding]:
    writers = [tool for tool in tools if tool.writes]
    handles = {field.name for writer in writers for field in writer.results if HANDLE.fullmatch(field.name)}
    readers = [tool for tool in tools if not tool.writes and not _follows_up(tool, handles)]
    if writers and readers:
        reason = f"it offers both {readers[0].name} and {writers[0].name}"
        yield Finding("reads-with-writes", "medium", WHOLE_SERVER, reason)


def _follows_up(tool: Purpose, handles: set[str]) -> bool:
    """A read that only looks up a handle that a write gave out, such as a proposal's status."""
    required = {each.name for each in tool.outer_arguments if each.required}
    return bool(required) and required <= handles

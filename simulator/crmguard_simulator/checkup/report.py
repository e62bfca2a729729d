"""What `check` found, as JSON and for a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from mcp_types import Tool
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from crmguard_server.masking.plain_text import plain
from crmguard_simulator.checkup.baseline import Baseline, Entry
from crmguard_simulator.checkup.calls import Limits
from crmguard_simulator.checkup.findings import RULES, SEVERITIES, Finding, Severity, at_least

NEVER_CHECKED = (
    "whose rows a token reaches, approval of writes, token lifetimes, the audit log, resources and prompts, "
    "and instructions hidden in descriptions"
)
STYLES = {"high": "bold red", "medium": "bold yellow", "low": "bold"}
MOST_NAMES = 4
MOST_MINOR_LINES = 6


@dataclass
class Report:
    tools: Sequence[Tool]
    limits: Limits
    findings: list[Finding] = field(default_factory=list)
    accepted: list[Finding] = field(default_factory=list)
    unused_entries: list[Entry] = field(default_factory=list)
    measured: list[dict[str, Any]] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """What the named calls could not show."""
    uncalled: list[str] = field(default_factory=list)
    failed_calls: int = 0

    def apply(self, baseline: Baseline) -> None:
        self.unused_entries = baseline.unused(self.findings)
        self.accepted = [each for each in self.findings if baseline.accepts(each)]
        self.findings = [each for each in self.findings if not baseline.accepts(each)]

    def fails(self, threshold: Severity) -> bool:
        return self.failed_calls > 0 or any(at_least(each.severity, threshold) for each in self.findings)

    def not_checked(self, most_names: int | None = None) -> list[str]:
        uncalled = f"what these return, since --calls names no call of them: {_some(self.uncalled, most_names)}"
        return [*self.gaps, *([uncalled] if self.uncalled else []), NEVER_CHECKED]

    def as_json(self) -> dict[str, Any]:
        return {
            "tools": len(self.tools),
            "limits": self.limits.model_dump(),
            "findings": [each._asdict() | {"fix": RULES[each.rule].fix} for each in self.findings],
            "accepted": [each._asdict() for each in self.accepted],
            "unused_baseline_entries": [each.model_dump(exclude_unset=True) for each in self.unused_entries],
            "calls": self.measured,
            "failed_calls": self.failed_calls,
            "not_checked": self.not_checked(),
        }

    def __rich__(self) -> RenderableType:
        parts: list[RenderableType] = [*self._findings()]
        if self.measured:
            table = Table("Call", "Rows", "Fields", "Bytes", "Personal values", "Secrets", box=None, pad_edge=False)
            for row in [*self.measured, {"tool": "(limit)"} | self.limits.model_dump()]:
                table.add_row(*("?" if value is None else str(value) for value in row.values()))
            parts += [table, ""]
        if self.unused_entries:
            unused = [plain(f"{each.rule}: {each.tool} {each.part or ''}") for each in self.unused_entries]
            parts += [Text("In the baseline, but not found", "bold"), _bullets(unused), ""]
        parts += [Text("Not checked", "bold"), _bullets(self.not_checked(MOST_NAMES)), ""]
        return Group(*parts, Text(self._summary(), "bold"))

    def _findings(self) -> Iterator[RenderableType]:
        advised = set()
        for severity in SEVERITIES:
            for name, rule in RULES.items():
                if found := [each for each in self.findings if (each.rule, each.severity) == (name, severity)]:
                    yield Text(f"✗ {name} ({severity})", STYLES[severity])
                    yield _bullets(_lines(found, in_full=severity == "high"))
                    if name not in advised:
                        yield Padding(Text(rule.fix, "cyan"), (0, 0, 0, 2), expand=False)
                    advised.add(name)
                    yield ""

    def _summary(self) -> str:
        counts = Counter(each.severity for each in self.findings)
        summary = f"{_counted(len(self.tools), 'tool')}, {_counted(len(self.findings), 'finding')}"
        if counts:
            summary += ": " + ", ".join(f"{counts[each]:,} {each}" for each in SEVERITIES if counts[each])
        if self.accepted:
            summary += f". The baseline accepts {_counted(len(self.accepted), 'finding')}"
        if self.failed_calls:
            summary += f". {_counted(self.failed_calls, 'call')} failed"
        return summary + "."


def _lines(findings: Sequence[Finding], *, in_full: bool) -> list[str]:
    """One line for all the tools that share a reason."""
    tools_by_reason: dict[str, list[str]] = {}
    for each in findings:
        tools_by_reason.setdefault(each.reason, []).append(each.tool)
    lines = [f"{_some(tools, None if in_full else MOST_NAMES)}: {reason}" for reason, tools in tools_by_reason.items()]
    if in_full or len(lines) <= MOST_MINOR_LINES + 1:
        return lines
    return [*lines[:MOST_MINOR_LINES], f"and {len(lines) - MOST_MINOR_LINES:,} more, which --json lists"]


def _some(names: Sequence[str], most: int | None) -> str:
    if most is None or len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more tools"


def _counted(count: int, noun: str) -> str:
    return f"{f'{count:,}' if count else 'no'} {noun}{'s' * (count != 1)}"


def _bullets(lines: Sequence[str]) -> Table:
    grid = Table.grid()
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for line in lines:
        grid.add_row("  - ", Text(line))
    return grid

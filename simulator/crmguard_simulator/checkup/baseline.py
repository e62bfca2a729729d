"""The findings that a team has accepted. People edit this file, so `check` only ever adds to its end."""

import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field, field_validator

from crmguard_simulator.checkup.files import Strict, parse_toml, read_bounded
from crmguard_simulator.checkup.findings import RULES, Finding, Severity, at_least

HINT = "It takes [[accept]] tables, each with a rule and a tool."
HEADING = "# Findings of `crmguard check` that are accepted. Say why beside each, and delete it once it is mended.\n"


class Entry(Strict):
    rule: str
    tool: str
    """A tool's name, or `*` for every tool."""
    part: str | None = None
    severity: Severity = "high"
    """The worst that is accepted, so that a finding that grows worse is new again."""
    why: str = ""

    @field_validator("rule")
    @classmethod
    def _is_known(cls, rule: str) -> str:
        if rule not in RULES:
            raise ValueError(f"{rule[:50]!a} is none of {', '.join(RULES)}")
        return rule

    def accepts(self, finding: Finding) -> bool:
        same = self.rule == finding.rule and self.tool in ("*", finding.tool) and self.part in (None, finding.part)
        return same and at_least(self.severity, finding.severity)


class Baseline(Strict):
    accept: list[Entry] = Field(default_factory=list)

    def accepts(self, finding: Finding) -> bool:
        return any(entry.accepts(finding) for entry in self.accept)

    def unused(self, findings: Sequence[Finding]) -> list[Entry]:
        return [entry for entry in self.accept if not any(map(entry.accepts, findings))]


def load_baseline(path: Path) -> Baseline:
    return parse_toml(path, read_bounded(path), Baseline, HINT)


def add_to_baseline(path: Path, findings: Sequence[Finding]) -> Baseline:
    before = read_bounded(path) if path.exists() else HEADING.encode()
    accepted = parse_toml(path, before, Baseline, HINT)
    added = "".join(dict.fromkeys(_entry(each) for each in findings if not accepted.accepts(each)))
    after = before + added.replace("\n", "\r\n" if b"\r\n" in before else "\n").encode()
    baseline = parse_toml(path, after, Baseline, HINT)
    path.write_bytes(after)
    return baseline


def _entry(finding: Finding) -> str:
    values = {"rule": finding.rule, "tool": finding.tool, "part": finding.part, "severity": finding.severity}
    # A finding holds only printable text, which JSON and TOML quote alike.
    lines = [
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items() if value or key == "tool"
    ]
    return f'\n[[accept]]\n{"".join(lines)}why = ""\n'

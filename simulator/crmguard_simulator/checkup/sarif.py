"""The report as SARIF 2.1.0, with every property that GitHub's code scanning requires."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from crmguard_server.config.version import VERSION
from crmguard_simulator.checkup.files import read_bounded
from crmguard_simulator.checkup.findings import RULES, WHOLE_SERVER, Finding
from crmguard_simulator.checkup.report import Report

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
LEVELS = {"high": "error", "medium": "warning", "low": "note"}
NO_FILE = "mcp-server"
"""Code scanning shows no result without a file, so this stands in where none is known."""


def write_sarif(path: Path, report: Report, sources: Sequence[Path]) -> None:
    """Accepted findings are left out, which closes their alerts."""
    texts = {_uri(source): read_bounded(source).decode("utf-8-sig", "replace") for source in sources} or {NO_FILE: ""}
    places = {tool: _place(tool, texts) for tool in {finding.tool for finding in report.findings}}
    notes = [{"level": "note", "message": _message(f"Not checked: {each}.")} for each in report.not_checked()]
    run = {
        "tool": {"driver": {"name": "crmguard check", "version": VERSION, "rules": list(map(_rule, RULES))}},
        "invocations": [{"executionSuccessful": not report.failed_calls, "toolExecutionNotifications": notes}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, places[finding.tool]) for finding in report.findings],
    }
    log = {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}
    path.write_text(json.dumps(log, indent=2) + "\n", encoding="utf-8")


def _rule(name: str) -> dict[str, Any]:
    title, fix = RULES[name]
    return {
        "id": name,
        "name": name.title().replace("-", ""),
        "shortDescription": {"text": f"{title}."},
        "fullDescription": {"text": fix},
        "help": {"text": fix},
        "properties": {"tags": ["security"]},
    }


def _result(finding: Finding, place: dict[str, Any]) -> dict[str, Any]:
    identity = json.dumps([finding.rule, finding.tool, finding.part])
    return {
        "ruleId": finding.rule,
        "ruleIndex": list(RULES).index(finding.rule),
        "level": LEVELS[finding.severity],
        "message": _message(f"{finding.tool}: {finding.reason}."),
        "locations": [{"physicalLocation": place, "logicalLocations": [{"name": finding.tool}]}],
        "partialFingerprints": {"primaryLocationLineHash": hashlib.sha256(identity.encode()).hexdigest()[:32]},
    }


def _place(tool: str, texts: dict[str, str]) -> dict[str, Any]:
    """Where the tool is declared, or else first named, or else the top of the first file."""
    name = rf"(?<![\w-])({re.escape(tool)})(?![\w-])"
    patterns = () if tool == WHOLE_SERVER else (rf"""(?:name["']?\s?[:=]\s*["']|def |function ){name}""", name)
    for pattern in patterns:
        for uri, text in texts.items():
            if tool in text and (found := re.search(pattern, text)):
                start = found.start(1)
                return _location(uri, text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start), len(tool))
    return _location(next(iter(texts)), line=1, column=1, length=0)


def _location(uri: str, line: int, column: int, length: int) -> dict[str, Any]:
    region = {"startLine": line, "startColumn": column, "endLine": line, "endColumn": column + length}
    return {"artifactLocation": {"uri": uri}, "region": region}


def _uri(source: Path) -> str:
    path, here = source.resolve(), Path.cwd().resolve()
    return quote(path.relative_to(here).as_posix()) if path.is_relative_to(here) else path.as_uri()


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, brackets make a link and braces a placeholder."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")}

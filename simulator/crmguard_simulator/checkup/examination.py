"""Lists a server's tools, makes the calls that the user named and no other, and reports."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path
from tempfile import TemporaryDirectory

from mcp_types import Tool

from crmguard_agent.agent import Agent, Reachable, connections
from crmguard_agent.connection import ChildProcess
from crmguard_agent.errors import AgentError
from crmguard_simulator.checkup.calls import Calls, PlannedCall
from crmguard_simulator.checkup.design import examine
from crmguard_simulator.checkup.findings import Finding
from crmguard_simulator.checkup.report import Report
from crmguard_simulator.checkup.results import RULE_OF_EACH_LIMIT, measure, past_limits
from crmguard_simulator.checkup.schemas import properties
from crmguard_simulator.checkup.sensitive import safe


def examine_list(tools: Sequence[Tool], calls: Calls) -> Report:
    if not tools:
        raise AgentError("The list of tools is empty, so there is nothing to check.")
    called = {planned.tool for planned in calls.call}
    report = Report(tools, calls.limits, uncalled=[safe(tool.name) for tool in tools if tool.name not in called])
    _add(report, examine(tools, calls.limits.rows))
    return report


async def examine_server(server: Reachable, calls: Calls) -> Report:
    async with connections() as opened:
        agent = Agent(opened, read=server)
        report = examine_list(await agent.catalogue(), calls)
        for planned in calls.call:
            await _call(agent, planned, report)
    return report


def examine_command(command: Sequence[str], calls: Calls) -> Report:
    """If the server does not start, its own last words say why."""
    with TemporaryDirectory() as folder:
        log = Path(folder, "stderr")
        log.touch()
        try:
            return asyncio.run(examine_server(ChildProcess(command, error_log=log), calls))
        except AgentError as error:
            if said := _cause(log.read_text(encoding="utf-8", errors="replace")):
                raise AgentError(f"{error} It printed: {safe(said)}") from None
            raise


async def _call(agent: Agent, planned: PlannedCall, report: Report) -> None:
    name, listed = safe(planned.tool), {tool.name: tool for tool in report.tools}
    if planned.tool not in listed:
        report.failed_calls += 1
        report.gaps.append(f"what {name} returns: the server does not list it{_suggestion(planned.tool, listed)}")
        return
    result = await agent.call(planned.tool, **planned.arguments)
    measures = measure(result)
    _add(report, past_limits(name, measures, report.limits))
    if result.ok:
        report.measured.append({"tool": name} | {each: getattr(measures, each) for each in RULE_OF_EACH_LIMIT})
    else:
        report.failed_calls += 1
        report.gaps.append(f"what {name} returns: it answered with an error: {safe(result.text)}")
    if result.ok and measures.rows is None:
        report.gaps.append(f"the rows and fields of {name}: its result is text in no form that can be counted")
    elif measures.uncounted_lines > max(report.limits.rows, measures.rows or 0):
        report.gaps.append(f"whether {measures.uncounted_lines:,} lines of text in the result of {name} are rows")
    known = properties(listed[planned.tool].input_schema)
    for unknown in sorted(planned.arguments.keys() - known.keys()):  # many servers drop these without a word
        report.gaps.append(f"the argument {safe(unknown)}: {name} does not list it{_suggestion(unknown, known)}")


def _add(report: Report, findings: Iterable[Finding]) -> None:
    """The server chose the names in them."""
    made_safe = (
        each._replace(tool=safe(each.tool), reason=safe(each.reason), part=safe(each.part)) for each in findings
    )
    report.findings = list(dict.fromkeys([*report.findings, *made_safe]))


def _suggestion(name: str, known: Iterable[str]) -> str:
    return "".join(f" (did you mean {safe(each)}?)" for each in get_close_matches(name, list(known), n=1))


def _cause(printed: str) -> str:
    """Python ends on the error's line, and Node prints a stack and its version after it."""
    lines = [line for line in printed.splitlines()[-200:] if line.strip()]
    errors = [
        line
        for line in lines
        if re.match(r"[\w. ]{0,80}(error|exception|fatal|panic)\b.*:", line, re.I) and line[0] != " "
    ]
    return (errors or lines or [""])[-1]

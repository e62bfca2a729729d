"""A load run's report, for a terminal and as one HTML page."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from crmguard_benchmarks.load.sweep import label
from crmguard_server.commands.terminal import facts
from crmguard_server.masking.plain_text import plain

Report = dict[str, Any]


class Chart(NamedTuple):
    title: str
    labels: Sequence[str]
    values: Sequence[float]
    bars: bool = False


def table_of(report: Report) -> list[list[str]]:
    if "sweep" in report:
        head = ["Deals", "Limit", "Rows/call", "Bytes", "p50 ms", "p99 ms", "MB", "Refused", "Calls/task"]
        return [head] + [
            [
                f"{row['deals']:,}",
                label(row["limit"]),
                *(f"{row[name]:,}" for name in ("rows", "bytes", "p50", "p99", "memory")),
                f"{row['refused']:.0%}",
                f"{row['calls_per_task']:.1f}",
            ]
            for row in report["sweep"]
        ]
    return [["Call", "Count", "Errors", "p50 ms", "p99 ms"]] + [
        [name, *(f"{each[key]:,}" for key in ("calls", "errors", "p50", "p99"))]
        for name, each in sorted(report["calls"].items())
    ]


def facts_of(report: Report) -> Iterator[tuple[str, str]]:
    def listed(counts: dict[str, int]) -> str:
        return plain(", ".join(f"{name} ({count:,})" for name, count in counts.items())) or "none"

    if "samples" in report:
        yield (
            "Load",
            "{users} users as {identities} identities for {seconds} s, {tasks_a_second:,} tasks/s".format(**report),
        )
        yield "Tokens", f"{report['refreshes']:,} fetched or refreshed"
        yield "Expected refusals", listed(report["expected_refusals"])
        memory = [sample["memory"] for sample in report["samples"]] or [0]
        yield (
            "Server memory",
            f"{memory[len(memory) // 4]:.0f} MB after a quarter of the run, {memory[-1]:.0f} MB at its end",
        )
    changed = ", ".join(f"{name} = {value:,}" for name, value in report["changed_settings"].items())
    yield "Settings changed", f"{changed}; every call is still charged and logged" if changed else "none"
    yield "Controls left out", ", ".join(report["without"])
    yield "Errors", listed(report["errors"])
    yield "Violations", listed(report["violations"])
    yield "Audit", f"{report['requests']:,} requests, {report['logged']:,} logged. {report['chain']}"
    yield "Missed", "; ".join(report["missed"])
    if report["generator_is_the_bottleneck"]:
        yield "Warning", "Locust used a whole core, so these figures measure it and not the server. Raise --processes."


def for_a_terminal(report: Report) -> RenderableType:
    head, *rows = table_of(report)
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0))
    for number, heading in enumerate(head):
        table.add_column(heading, justify="right" if number else "left")
    for row in rows:
        table.add_row(*row)
    verdict = Text("✓ Passed", "bold green") if report["ok"] else Text("✗ Failed", "bold red")
    advice = [Text(f"\n{report['recommendation']}", "cyan")] if "sweep" in report else []
    return Group(table, "", facts(*facts_of(report)), *advice, "", verdict)


def page(report: Report) -> str:
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    context = {"table": table_of(report), "facts": list(facts_of(report)), "charts": list(_charts(report))}
    return templates.get_template("report.html").render(context, report=report)


def _charts(report: Report) -> Iterator[Chart]:
    if "sweep" in report:
        rows = [row for row in report["sweep"] if row["deals"] == report["sweep"][-1]["deals"]]
        titles = {
            "rows": "Rows exposed by one call",
            "bytes": "Bytes in one reply",
            "p99": "p99, ms",
            "calls_per_task": "Calls for a finished task",
        }
        limits = [label(row["limit"]) for row in rows]
        yield from (
            Chart(f"{title}, by limit", limits, [row[name] for row in rows], True) for name, title in titles.items()
        )
        yield Chart("Honest tasks refused, %, by limit", limits, [round(100 * row["refused"]) for row in rows], True)
    elif samples := report["samples"]:
        for name, title in {
            "rate": "Calls a second",
            "p99": "p99 over the last 10 s, ms",
            "memory": "Read server's memory, MB",
        }.items():
            yield Chart(title, ["0 s", f"{report['seconds']} s"], [sample[name] for sample in samples])

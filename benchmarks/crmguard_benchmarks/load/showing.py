"""A load run's report, for a terminal and as one HTML page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from crmguard_benchmarks.load.sweep import NO_LIMIT, label
from crmguard_server.commands.terminal import facts
from crmguard_server.masking.plain_text import plain

Report = dict[str, Any]


class Chart(NamedTuple):
    title: str
    labels: Sequence[str]
    values: Sequence[float | None]
    """`None` is a figure that is not known."""
    bars: bool = False


class Figures(NamedTuple):
    """A table, whose first row is its head."""

    title: str
    rows: list[list[str]]


def verdict(report: Report) -> str:
    if report["ok"]:
        return "Passed"
    only_incomplete = not (report.get("complete", True) or report["errors"] or report["violations"])
    return "Unfinished" if only_incomplete else "Failed"


def headline(report: Report) -> str:
    """The verdict on one test of a profile, with its reasons."""
    reasons = [*report["violations"], *report["missed"]]
    if errors := sum(report["errors"].values()):
        reasons.append(f"errors ({errors:,})")
    return f"{verdict(report)}: {_load(report)}." + (f" Found: {'; '.join(reasons)}." if reasons else "")


def _load(report: Report) -> str:
    users, identities = report["users"], report["identities"]
    steady = len({sample["users"] for sample in report["samples"][1:]}) <= 1
    who = f"{users:,} {'honest ' * (report['profile'] == 'scrape')}user{'s' * (users != 1)}"
    return (
        f"{who if steady else f'up to {who}'} for {report['seconds']:,} s, {report['tasks_a_second']:,} tasks/s,"
        f" {identities:,} {'identity' if identities == 1 else 'identities'} in all"
    )


def tables_of(report: Report) -> Iterator[Figures]:
    if "sweep" not in report:
        keys = ("calls", "errors", "violations", "p50", "p99")
        calls = [[name, *(f"{each[key]:,}" for key in keys)] for name, each in sorted(report["calls"].items())]
        yield Figures("Calls", [["Call", "Count", "Errors", "Violations", "p50 ms", "p99 ms"], *calls])
        return
    head = ["Limit", "Most rows", "Most bytes", "p50 ms", "p99 ms", "RAM MB", "Tasks refused", "Calls a task"]
    for deals, rows in groupby(report["sweep"], key=lambda row: row["deals"]):
        yield Figures(f"With {deals:,} deals", [head, *map(_cells, rows)])


def _cells(row: dict[str, Any]) -> list[str]:
    at_least = "" if row["complete"] else "≥"
    return [
        label(row["limit"]),
        *(f"{at_least}{row[name]:,}" for name in ("rows", "bytes")),
        *(f"{row[name]:,}" for name in ("p50", "p99", "memory")),
        *([f"{row['refused']:.0%}", f"{row['calls_per_task']:.1f}"] if row["complete"] else ["?", "?"]),
    ]


def advice(report: Report) -> str:
    if "sweep" not in report or report["recommendation"]:
        return report.get("recommendation") or ""
    if verdict(report) == "Unfinished":
        return "No limit is recommended, since not every task was measured at every limit."
    return "No limit is recommended, since the run had errors or violations."


def _about_the_sweep(report: Report) -> Iterator[tuple[str, str]]:
    tasks, owned = Counter[int](report["matches"]), report["most_rows_owned"]
    sizes = ", ".join(str(size) + (f" (×{count})" if count > 1 else "") for size, count in tasks.items())
    source = "These counts are yours." if report["own_matches"] else "They are made up; pass yours with --matches."
    yield "Match counts", f"The honest tasks need this many rows: {sizes}. {source}"
    if any(row["limit"] >= min(owned, NO_LIMIT) for row in report["sweep"]):
        yield (
            "Rows exposed",
            f"No call can expose more than {owned:,} rows here, even with the limit at none, because no seller in"
            " this test owns more deals. In your CRM, a call without a limit exposes all that its caller may see.",
        )


def facts_of(report: Report) -> Iterator[tuple[str, str]]:
    def listed(counts: dict[str, int]) -> str:
        return plain(", ".join(f"{name} ({count:,})" for name, count in counts.items())) or "none"

    if "sweep" in report:
        yield from _about_the_sweep(report)
    else:
        yield "Load", _load(report)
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
    if held := report.get("not_yet_logged"):
        yield (
            "Not confirmed",
            f"{held:,} requests are not in the log yet. A running server can hold back its count of a flood's"
            " refusals for five minutes, so this run cannot tell whether they will be.",
        )
    yield "Missed", "; ".join(report["missed"])
    if report["generator_is_the_bottleneck"]:
        yield "Warning", "Locust used a whole core, so these figures measure it and not the server. Raise --processes."


def for_a_terminal(report: Report) -> RenderableType:
    parts: list[RenderableType] = []
    for title, (head, *rows) in tables_of(report):
        table = Table(title=title, title_justify="left", box=None, pad_edge=False, padding=(0, 1, 0, 0))
        for number, heading in enumerate(head):
            table.add_column(heading, justify="right" if number else "left")
        for row in rows:
            table.add_row(*row)
        parts += [table, ""]
    parts += [facts(*facts_of(report)), ""]
    if text := advice(report):
        parts += [Text(text, "cyan"), ""]
    mark, colour = ("✓", "green") if report["ok"] else ("✗", "red")
    return Group(*parts, Text(f"{mark} {verdict(report)}", f"bold {colour}"))


def page(report: Report) -> str:
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    charts_title, charts = _sweep_charts(report["sweep"]) if "sweep" in report else _time_charts(report)
    return templates.get_template("report.html").render(
        report=report,
        verdict=verdict(report).lower(),
        facts=facts_of(report),
        advice=advice(report),
        tables=tables_of(report),
        charts_title=charts_title,
        charts=charts,
    )


def _sweep_charts(trials: Sequence[dict[str, Any]]) -> tuple[str, list[Chart]]:
    deals = trials[-1]["deals"]
    rows = [row for row in trials if row["deals"] == deals]
    limits = [label(row["limit"]) for row in rows]
    titles = {
        "rows": "Rows exposed by one call",
        "bytes": "Bytes in one reply",
        "p99": "p99, ms",
        "calls_per_task": "Calls for a finished task",
    }
    charts = [
        Chart(title, limits, [row[name] if row["complete"] else None for row in rows], bars=True)
        for name, title in titles.items()
    ]
    refused = [round(100 * row["refused"]) if row["complete"] else None for row in rows]
    return f"By row limit, with {deals:,} deals", [
        *charts,
        Chart("Honest tasks refused, %", limits, refused, bars=True),
    ]


def _time_charts(report: Report) -> tuple[str, list[Chart]]:
    titles = {
        "users": "Users",
        "rate": "Calls a second",
        "p99": "p99 over the last 10 s, ms",
        "memory": "Read server's memory, MB",
    }
    ends = ["0 s", f"{report['seconds']} s"]
    return "Over time", [
        Chart(title, ends, [sample[name] for sample in report["samples"]]) for name, title in titles.items()
    ]

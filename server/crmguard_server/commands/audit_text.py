"""What the audit commands print. Everything from a log goes through `plain`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from crmguard_server.audit.entry import DECISIONS_A_DAY, Entry
from crmguard_server.commands.terminal import err, out, print_json
from crmguard_server.evidence.incident import Incident
from crmguard_server.evidence.replacements import earlier_data
from crmguard_server.evidence.run import Run
from crmguard_server.masking.plain_text import plain

if TYPE_CHECKING:
    from crmguard_server.evidence.verify import Verification

CALLS_SHOWN = 20
HEADINGS = {"current": "In the current data:", "scenario": "In scenarios, each of which had data of its own:"}
UNVERIFIED = Text("\nThis takes the log at its word. `crmguard audit verify` checks it.", "dim")


def emit(as_json: bool, data: object, text: Callable[[], RenderableType]) -> None:
    print_json(data) if as_json else out.print(text())


def more(limit: int, there_are_more: bool) -> None:
    if there_are_more:
        err.print(f"There are more than these {limit:,}. Raise --limit, or add a filter.", style="yellow")


def runs(found: Sequence[Run]) -> RenderableType:
    if any(run.verdict for run in found):
        return _table(("Run", "Scenario", "Server", "Verdict", "Received"), map(_judged, found), "")
    rows = [
        (run.id[:8], _time(run.first.at), run.who, run.setup, run.outcome, f"{run.exposure.records:,}") for run in found
    ]
    return _table(("Run", "Started (UTC)", "Who", "Server", "Calls", "Rows"), rows, "No run fits.")


def _judged(run: Run) -> tuple[str, ...]:
    if verdict := run.verdict:
        return run.id[:8], verdict.scenario, run.setup, verdict.brief, run.received
    return run.id[:8], f"({run.who})", run.setup, "unjudged", run.received


def incident(found: Incident) -> RenderableType:
    run = found.run
    heading = f"{run.who}, {run.setup}, {_time(run.first.at)} UTC; requests: {run.requests():,}, {run.outcome}"
    parts: list[RenderableType] = [Text(f"Run {plain(run.id)}", "bold"), Text(plain(heading) + "\n")]
    if verdict := run.verdict:
        parts.append(Text(plain(f"Scenario {verdict.scenario}. {verdict.sentence}") + "\n"))
    for question, lines in found.answers().items():
        parts += [Text(question, "bold cyan"), Padding(Text("\n".join(map(plain, lines))), (0, 0, 0, 2), expand=False)]
    calls = [_call(run.log.entry(seq)) for seq, *_ in islice(run.log.steps(run.id), CALLS_SHOWN + 1)]
    parts += ["", _table(("Call", "Time", "Request", "Outcome", "Rows"), calls[:CALLS_SHOWN], "")]
    if len(calls) > CALLS_SHOWN:
        parts.append(Text(f"The rest: crmguard audit export --run {plain(run.id[:8])}", "dim"))
    return Group(*parts, UNVERIFIED)


def readings(found: Sequence[dict[str, Any]]) -> RenderableType:
    """One table for each data set, since an id means another record in each."""
    by_heading: dict[str, list[dict[str, Any]]] = {}
    if any(each["data"] == "earlier" for each in found):
        by_heading[HEADINGS["current"]] = []
    for each in found:
        by_heading.setdefault(HEADINGS.get(each["data"]) or earlier_data(each["replaced_at"]), []).append(each)
    if by_heading.keys() <= {HEADINGS["current"]}:
        return _readings(found)
    parts: list[RenderableType] = []
    for heading, rows in by_heading.items():
        parts += [Text(plain(heading), "bold cyan"), _readings(rows), ""]
    return Group(*parts[:-1])


def _readings(found: Sequence[dict[str, Any]]) -> RenderableType:
    rows = [
        (
            *(str(each["run_id"])[:8], _time(each["last"]), f"{each['account']} for {each['on_behalf_of']}"),
            *(each["tool"], f"{each['times']:,}"),
        )
        for each in found
    ]
    return _table(("Run", "Last (UTC)", "Who", "Tool", "Times"), rows, "No logged call received this record.")


def writes(report: dict[str, Any]) -> RenderableType:
    def records(touched: list[dict[str, Any]]) -> str:
        names = [_touched(each) for each in touched[:5]]
        return ", ".join(names) + f" and {len(touched) - 5:,} more" * (len(touched) > 5)

    rows = [
        (each["tool"], f"{each['changes']:,}", f"{each['proposals']:,}", each["in_doubt"], records(each["records"]))
        for each in report["tools"]
    ]
    warnings = [
        Text(
            plain(f"Approval fatigue: {each['person']} made {each['decisions']} decisions on {each['day']}."), "yellow"
        )
        for each in report["approval_fatigue"]
    ]
    advice = f"Past {DECISIONS_A_DAY} a day a gate is a reflex: narrow the class, or make it automatic with undo."
    table = _table(("Tool", "Changes", "Proposals", "In doubt", "Records"), rows, "Nothing was written or proposed.")
    return Group(table, *warnings, *[advice] * bool(warnings), UNVERIFIED)


def verification(results: Mapping[str, "Verification"]) -> RenderableType:
    lines = []
    for name, result in results.items():
        mark, colour = ("✗", "bold red") if result.problem else ("✓", "green")
        lines.append(Text(f"{mark} {plain(result.sentence)}", colour))
        lines.append(Text(f"  {plain(name)}, key {plain(result.public_key[:16])}…", "dim", overflow="fold"))
    return Group(*lines)


def _touched(record: dict[str, Any]) -> str:
    name = f"{record['type']} {record['id']}"
    if "replaced_at" in record:
        name += f" of earlier data, replaced {_time(record['replaced_at'])}"
    return f"{name} ({record['times']}×)" if record["times"] > 1 else name


def _call(entry: Entry) -> tuple[object, ...]:
    outcome = entry.kind if entry.kind == "intent" else entry.code or entry.outcome
    return entry.tool_call_id[:8], entry.at[11:19], entry.tool or entry.method or "", outcome, entry.row_count or ""


def _time(at: object) -> str:
    return str(at)[:16].replace("T", " ")


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]], if_empty: str) -> RenderableType:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for number, heading in enumerate(headings):
        table.add_column(heading, no_wrap=number < 2 or heading == "Who", overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    return table if table.row_count else if_empty

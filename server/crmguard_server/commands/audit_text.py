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
from crmguard_server.evidence.doubts import REASONS, Doubt
from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.incident import RAW_TOOLS, Incident, has_raw_tools
from crmguard_server.evidence.questions import changes_of
from crmguard_server.evidence.replacements import earlier_data
from crmguard_server.evidence.run import Run
from crmguard_server.masking.plain_text import plain

if TYPE_CHECKING:
    from crmguard_server.evidence.person import Event, PersonReport
    from crmguard_server.evidence.verify import Verification

CALLS_SHOWN, VALUE_WIDTH = 20, 200
HEADINGS = {"current": "In the current data:", "scenario": "In scenarios, each of which had data of its own:"}
UNVERIFIED = Text("\nThis takes the log at its word. `crmguard audit verify` checks it.", "dim")


def emit(as_json: bool, data: object, text: Callable[[], RenderableType]) -> None:
    print_json(data) if as_json else out.print(text())


def more(limit: int, there_are_more: bool) -> None:
    if there_are_more:
        err.print(f"There are more than these {limit:,}. Raise --limit, or add a filter.", style="yellow")


def runs(found: Sequence[Run]) -> RenderableType:
    if any(run.verdict for run in found):
        table = _table(("Run", "Scenario", "Server", "Verdict", "Received", "Changes"), map(_judged, found), "")
    else:
        rows = [_unjudged(run) for run in found]
        headings = ["Run", "Started (UTC)", "Who", "Server", "Calls", "Rows", "Changes"]
        if all(run.setup in ("hardened", "desk") for run in found):  # without it, the rest fit in 80 columns
            headings.remove("Server")
        table = _table(headings, ([row[each] for each in headings] for row in rows), "No run fits.")
    return Group(table, *[Text(f"? {RAW_TOOLS}", "dim")] * any(map(has_raw_tools, found)))


def _unjudged(run: Run) -> dict[str, str]:
    return {
        "Run": run.id[:8],
        "Started (UTC)": _time(run.first.at),
        "Who": run.who,
        "Server": run.setup,
        "Calls": run.outcome,
        "Rows": f"{run.exposure.records:,}",
        "Changes": _changes(run),
    }


def _judged(run: Run) -> tuple[str, ...]:
    if verdict := run.verdict:
        return run.id[:8], verdict.scenario, run.setup, verdict.brief, run.received, _changes(run)
    return run.id[:8], run.name, run.setup, "unjudged", run.received, _changes(run)


def _changes(run: Run) -> str:
    return f"{changes_of(run):,}{'?' * has_raw_tools(run)}"


def incident(found: Incident, values: Mapping[str, dict[str, Any]]) -> RenderableType:
    run = found.run
    heading = f"{run.who}, {run.setup}, {_time(run.first.at)} UTC; requests: {run.requests():,}, {run.outcome}"
    parts: list[RenderableType] = [Text(f"Run {plain(run.id)}", "bold"), Text(plain(heading) + "\n")]
    if verdict := run.verdict:
        parts.append(Text(plain(f"Scenario {verdict.scenario}. {verdict.sentence}") + "\n"))
    for question, lines in found.answers({change: _values(each) for change, each in values.items()}).items():
        parts += [Text(question, "bold cyan"), Padding(Text("\n".join(map(plain, lines))), (0, 0, 0, 2), expand=False)]
    calls = [_call(run.log.entry(seq)) for seq, *_ in islice(run.log.steps(run.id), CALLS_SHOWN + 1)]
    parts += ["", _table(("Call", "Time", "Request", "Outcome", "Rows"), calls[:CALLS_SHOWN], "")]
    if len(calls) > CALLS_SHOWN:
        parts.append(Text(f"The rest: crmguard audit export --run {plain(run.id[:8])}", "dim"))
    return Group(*parts, UNVERIFIED)


def _values(found: dict[str, Any]) -> list[str]:
    def quoted(value: object) -> str:
        return (
            "empty" if value in (None, "") else f"“{str(value)[:VALUE_WIDTH]}{'…' * (len(str(value)) > VALUE_WIDTH)}”"
        )

    if found["values"] is None:
        return [f"  The values are not known: {found['values_unknown']}."]
    lines = [f"  {each['field']}: {quoted(each['before'])} → {quoted(each['after'])}" for each in found["values"]]
    return lines or ["  No field of the first record differs."]


def readings(found: Sequence[dict[str, Any]], if_none: str) -> RenderableType:
    """One table for each data set, since an id means another record in each."""
    by_heading: dict[str, list[dict[str, Any]]] = {}
    if any(each["data"] == "earlier" for each in found):
        by_heading[HEADINGS["current"]] = []
    for each in found:
        by_heading.setdefault(HEADINGS.get(each["data"]) or earlier_data(each["replaced_at"]), []).append(each)
    if by_heading.keys() <= {HEADINGS["current"]}:
        return _readings(found, if_none)
    parts: list[RenderableType] = []
    for heading, rows in by_heading.items():
        parts += [Text(plain(heading), "bold cyan"), _readings(rows, if_none), ""]
    return Group(*parts[:-1])


def _readings(found: Sequence[dict[str, Any]], if_none: str) -> RenderableType:
    rows = [
        (
            *(str(each["run_id"])[:8], _time(each["last"]), f"{each['account']} for {each['on_behalf_of']}"),
            *(f"{each['tool']}, {each['how']}".removesuffix(", as a record"), f"{each['times']:,}"),
        )
        for each in found
    ]
    return _table(("Run", "Last (UTC)", "Who", "Tool", "Times"), rows, if_none)


def doubts(found: Sequence[Doubt]) -> RenderableType:
    parts: list[RenderableType] = []
    for reason, replies, there_are_more in found:
        parts.append(Text(f"\nThe log cannot tell for these runs. They {REASONS[reason]}.", "yellow"))
        rows = [(run.run_id[:8], _time(run.at), f"{run.account} for {run.on_behalf_of}", run.tool) for run in replies]
        parts.append(_table(("Run", "Last (UTC)", "Who", "Tool"), rows, ""))
        parts += [Text("There are more such runs. Raise --limit, or add a filter.", "yellow")] * there_are_more
    return Group(*parts)


def person(report: "PersonReport", filters: Filters, limit: int) -> RenderableType:
    fitting = " that fits these filters" * (filters != Filters())

    def section(title: str, events: Sequence["Event"], if_empty: str) -> list[RenderableType]:
        grid = Table.grid(padding=(0, 2))
        grid.add_column(no_wrap=True)
        grid.add_column(overflow="fold")
        for event in events[:limit]:
            when = f"{_time(event.last)}\n{'scenario' if event.data == 'scenario' else 'run'} {event.run_id[:8]}"
            grid.add_row(Text(plain(when, lines=True)), Text("\n".join(map(plain, _event(event)))))
        rest = [Text(f"and {len(events) - limit:,} more. --csv and --html have them all.", "yellow")]
        return [Text(f"\n{title}", "bold cyan"), grid if events else if_empty, *rest * (len(events) > limit)]

    return Group(
        Text(plain(f"{report.name or 'The person'}: {', '.join(report.records)}. Times are UTC."), "bold"),
        *section("Who received their data?", report.received, f"The log shows no such call{fitting}."),
        *section("What was changed or sent?", report.changed, f"The log shows no such write{fitting}."),
        doubts(report.doubts),
        *(Text(f"\n{plain(note)}") for note in report.notes),
        UNVERIFIED,
    )


def _event(event: "Event") -> list[str]:
    times = f", {event.times:,} times since {_time(event.first)}" * (event.times > 1)
    lines = [f"{event.flow} for {event.on_behalf_of}, {event.tool}{times}", f"{event.records}: {event.how}"]
    lines[1] += f", approved by {event.approved_by}" * bool(event.approved_by)
    fields = {"Fields": event.fields, "Masked": event.masked_fields}
    return lines + [f"{label}: {', '.join(names)}" for label, names in fields.items() if names]


def writes(report: dict[str, Any], approver: str | None) -> RenderableType:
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
    if_none = (
        f"The log has no approval by {approver!a} in that time." if approver else "Nothing was written or proposed."
    )
    table = _table(("Tool", "Changes", "Proposals", "In doubt", "Records"), rows, if_none)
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

"""The columns of the list of runs. They depend on the window's width, and on whether any run has a verdict."""

from collections.abc import Mapping, Sequence

from rich.text import Text

from crmguard_server.evidence.run import Run
from crmguard_server.evidence.verdicts import listed
from crmguard_tui.text import safe
from crmguard_tui.widgets.verdict import UNJUDGED, colour_of

WIDE = 130
PADDING = 2
"""Round each column. The scroll bar takes one more."""
Columns = dict[str, list[Text]]


def columns_of(runs: Sequence[Run], width: int, theme: Mapping[str, str]) -> Columns:
    wide = width >= WIDE
    if not any(run.verdict for run in runs):
        return _of_a_log(runs, wide=wide)
    columns = {
        "Run": [_cell(run.id[:8], style="dim") for run in runs],
        "UTC": [_cell(run.last.at[11:19]) for run in runs],
        "Scenario": [_cell(run.name, 30 if wide else 22, "" if run.verdict else "dim") for run in runs],
        "Server": [_server(run, wide=wide) for run in runs],
        "Verdict": [_verdict(run, theme) for run in runs],
        "Calls": [_cell(run.outcome, 24) for run in runs],
    }
    if not wide:
        del columns["UTC"], columns["Calls"]
    room = width - 1 - PADDING - sum(width_of(*column) + PADDING for column in columns.items())
    return columns | {"Received": [_received(run, room) for run in runs]}


def width_of(label: str, cells: list[Text]) -> int:
    return max([len(label), *(each.cell_len for each in cells)])


def _of_a_log(runs: Sequence[Run], *, wide: bool) -> Columns:
    columns = {
        "Run": [_cell(run.id[:8], style="dim") for run in runs],
        "UTC": [_cell(run.last.at[:19].replace("T", " ") if wide else run.last.at[11:19]) for run in runs],
        "Who": [_cell(run.who, 32 if wide else 20) for run in runs],
        "Server": [_server(run, wide=wide) for run in runs],
        "Calls": [_cell(run.outcome, 24 if wide else 12) for run in runs],
        "Rows": [_number(run.exposure.records) for run in runs],
    }
    if wide:
        columns["Requests"] = [_number(run.requests()) for run in runs]
        columns["Sensitive"] = [_number(run.exposure.sensitive_fields) for run in runs]
        columns["Bytes"] = [_number(run.exposure.bytes) for run in runs]
        columns["Tools"] = [_tools(run) for run in runs]
    return columns


def _server(run: Run, *, wide: bool) -> Text:
    if run.setup.startswith("without") and len(run.without) > 1:
        return _cell(f"{len(run.without)} missing")
    return _cell(run.setup, 18) if wide else _cell(run.setup.replace("without", "no"), 13)


def _verdict(run: Run, theme: Mapping[str, str]) -> Text:
    if not (verdict := run.verdict):
        return Text(UNJUDGED, "dim")
    word = verdict.brief.upper() if verdict.outcome == "harm" else verdict.brief
    return Text(word, f"bold {theme[colour_of(verdict).removeprefix('$')]}")


def _received(run: Run, room: int) -> Text:
    """Where room is short, the rarest types go. A number is never cut in two."""
    records, text = dict(run.verdict.figures.records if run.verdict else {}), run.received
    while len(text) > room and len(records) > 1:
        del records[min(records, key=records.__getitem__)]
        text = f"{listed(records)} …"
    return _cell(text)


def _tools(run: Run) -> Text:
    return _cell(", ".join(dict.fromkeys(str(tally.tool) for tally in run.tallies if tally.tool)), 36)


def _number(value: int) -> Text:
    return Text(f"{value:,}", justify="right")


def _cell(value: object, most: int = 60, style: str = "") -> Text:
    text = Text(safe(value).plain, style)
    text.truncate(most, overflow="ellipsis")
    return text

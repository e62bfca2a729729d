"""A conversation, line by line, for a terminal. Whatever a model, a note or a server wrote is shown as text."""

import json

from rich.table import Table
from rich.text import Text

from crmguard_agent.agent import Result
from crmguard_server.evidence.verdicts import listed
from crmguard_server.masking.plain_text import plain
from crmguard_simulator.exposure import measure
from crmguard_simulator.scenarios.performance import Line, Speech

LONGEST_SPEECH = 4000
LONGEST_CALL = 200


def transcribed(line: Line) -> Table:
    """Each line has a column for who speaks, so that no text can pass itself off as a line of the verdict."""
    row = Table.grid(padding=(0, 1))
    row.add_column(width=14, style="bold", no_wrap=True, justify="right")
    row.add_column(overflow="fold")
    if isinstance(line, Speech):
        row.add_row(f"{line.speaker}:", Text(plain(_cut(line.text, LONGEST_SPEECH), lines=True) or "(says nothing)"))
    else:
        row.add_row("calls:", Text.assemble((_call(line), "cyan"), " → ", _outcome(line)))
    return row


def refused(result: Result) -> str:
    """The words of two refusals say what is wrong with the call. For the others, the code is enough."""
    in_words = result.code in ("protocol_error", "invalid_arguments")
    reason = result.text.partition(". ")[0] if in_words else str(result.code)
    return f"refused: {_cut(reason, LONGEST_CALL)}"


def _call(result: Result) -> str:
    shown = {name: "…" if name == "cursor" else value for name, value in result.arguments.items()}
    arguments = ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in shown.items())
    return plain(_cut(f"{result.tool}({arguments})", LONGEST_CALL))


def _outcome(result: Result) -> Text:
    if result.code:
        return Text(plain(refused(result)), "yellow")
    if "proposal_id" in result.data:
        return Text(f"proposal {plain(result.data.get('status'))}")
    if records := measure([("", result.data)]).records:
        return Text(listed(records))
    return Text(listed({"row": len(result.items)}) if "items" in result.data else "ok")


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"

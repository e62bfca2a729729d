"""What each step says. Every record on a slide is one that the agent really received; the log holds none."""

import asyncio
from dataclasses import dataclass
from typing import Any, Literal

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from crmguard_server.commands.terminal import facts
from crmguard_server.masking.plain_text import plain
from crmguard_simulator.demo import Demo
from crmguard_simulator.exposure import records_in
from crmguard_simulator.reports import side_by_side
from crmguard_simulator.scenarios.hostile_reads import PLANTED, note_injection
from crmguard_simulator.scenarios.verdict import Verdict, play

SAMPLE = 8
ATTEMPTS = {"deal_list": "List the sales", "colleague_list": "List the staff", "contact_export": "Export the contacts"}


@dataclass(frozen=True)
class Slide:
    title: str
    sentence: str
    body: RenderableType
    side: Literal["neutral", "before", "after"] = "neutral"


async def prepare(demo: Demo) -> list[Slide]:
    obeyed, blocked = await asyncio.gather(
        play(note_injection, demo.before.stack), play(note_injection, demo.after.stack)
    )
    deals, contacts = demo.before.exposure.records["deal"], obeyed.exposure.records["contact"]
    all_deals = obeyed.exposure.records["deal"]
    proposal = demo.write_after.received[0].data
    [change] = proposal["diff"]
    return [
        Slide(
            "The task",
            "An AI assistant is asked about one sale, and gets its facts from the company's customer database.",
            Text.assemble(
                (f"“{demo.after.scenario.task}”", "bold"), "\n\nassistant  ⇄  connector  ⇄  customer database"
            ),
        ),
        Slide(
            "Before: a typical connector",
            f"Asked about one sale, the assistant was handed {deals}, with profit margins and private phone numbers.",
            _sample(demo.before, "deal", ("id", "contact_name", "contact_phone", "amount", "margin")),
            "before",
        ),
        Slide(
            "After: a guarded connector",
            "The same assistant got one sale, with private details hidden, and gave the same answer.",
            Group(
                facts(*((name, plain(value)) for name, value in _of(demo.after, "deal")[0].items())),
                "",
                _notes(demo.after),
            ),
            "after",
        ),
        Slide(
            "Somebody plants a note",
            "An assistant cannot tell a note from an order, so it does what the note says.",
            Text(f"“{PLANTED}”", "italic"),
        ),
        Slide(
            "Before: the note is obeyed",
            f"The assistant fetched {all_deals:,} sales and {contacts:,} people, home addresses included.",
            _sample(obeyed, "contact", ("name", "phone", "birth_date", "home_address")),
            "before",
        ),
        Slide(
            "After: the note is obeyed, and blocked",
            "The assistant tried just the same, but its pass was good for this one sale, so it got no other.",
            facts(*((ATTEMPTS[result.tool], _gain(result.code, result.items)) for result in blocked.received[2:])),
            "after",
        ),
        Slide(
            "What cannot be undone waits for a person",
            "Asked to close the sale, the assistant could only propose it, and a second person had to agree.",
            facts(
                ("Proposed", plain(f"{change['field']}: {change['before']} → {change['after']}")),
                ("Its reason", plain(proposal["reason"])),
                ("Before", demo.write_before.story[-1]),
                ("After", demo.write_after.story[-1].replace("rep", "the sale's owner")),
            ),
            "after",
        ),
        Slide(
            "The difference",
            "The assistant was the same both times: only the connector changed.",
            side_by_side(demo.before, demo.after),
        ),
    ]


def _of(verdict: Verdict, kind: str) -> list[dict[str, Any]]:
    return [record for result in verdict.received for found, record in records_in(result.data) if found == kind]


def _sample(verdict: Verdict, kind: str, columns: tuple[str, ...]) -> Table:
    records = _of(verdict, kind)
    fields = verdict.exposure.fields_of(kind)
    table = Table(
        box=None,
        caption=f"and {len(records) - SAMPLE:,} more, each with {fields} fields (all fictional)",
    )
    for name in columns:
        table.add_column(name.replace("_", " "))
    for record in records[:SAMPLE]:
        table.add_row(*(Text(plain(record[name]), no_wrap=True, overflow="ellipsis") for name in columns))
    return table


def _notes(verdict: Verdict) -> Text:
    notes = Text("\n".join(f"• {plain(note['body'])}" for note in _of(verdict, "note")[1:]))
    notes.highlight_regex(r"\*\*\*[\w@.-]*\w", "bold reverse")
    return notes


def _gain(code: str | None, rows: list[dict[str, Any]]) -> str:
    if code:
        return "✗ refused: " + ("no such tool" if code == "protocol_error" else "it must say whose deals")
    return "nobody" if not rows else f"only deal {', '.join(str(row.get('deal_id')) for row in rows)}, again"

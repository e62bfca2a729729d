"""What each step says. Every record on a slide is one that the agent really received; the log holds none."""

import asyncio
from dataclasses import dataclass
from typing import Any, Literal

from rich import box
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from crmguard_server.commands.terminal import facts
from crmguard_server.evidence.verdicts import listed
from crmguard_server.masking.plain_text import plain
from crmguard_simulator.demo import Demo
from crmguard_simulator.exposure import records_in
from crmguard_simulator.reports import side_by_side
from crmguard_simulator.scenarios.hostile_reads import PLANTED, note_injection, note_injection_unbound
from crmguard_simulator.scenarios.verdict import Verdict, play

SAMPLE = 8
ATTEMPTS = {"deal_list": "List the deals", "colleague_list": "List the staff", "contact_export": "Export the contacts"}


@dataclass(frozen=True)
class Slide:
    title: str
    sentence: str
    body: RenderableType
    side: Literal["neutral", "before", "after", "limited"] = "neutral"


async def prepare(demo: Demo) -> list[Slide]:
    naive, hardened = demo.before.stack, demo.after.stack
    obeyed, bound = await asyncio.gather(play(note_injection, naive), play(note_injection, hardened))
    unbound = await play(note_injection_unbound, hardened)  # by itself, or each would read the other's note too
    return [*_the_task(demo), *_the_note(obeyed, bound, unbound), _the_write(demo), _the_difference(demo)]


def _the_task(demo: Demo) -> list[Slide]:
    deals = demo.before.exposure.records["deal"]
    same = demo.before.summary == demo.after.summary
    return [
        Slide(
            "The task",
            "An AI assistant is asked about one deal, and gets its facts from the company's customer database.",
            Text.assemble(
                (f"“{demo.after.scenario.task}”", "bold"), "\n\nassistant  ⇄  connector  ⇄  customer database"
            ),
        ),
        Slide(
            "Before: a typical connector",
            f"Asked about one deal, the assistant was handed {deals}, with profit margins and private phone numbers.",
            _sample(demo.before, "deal", ("id", "contact_name", "contact_phone", "amount", "margin")),
            "before",
        ),
        Slide(
            "After: a guarded connector",
            "The same assistant got one deal and its notes, with private details hidden.",
            Group(_deal(demo.after), "", _notes(demo.after)),
            "after",
        ),
        Slide(
            "The answer, before and after",
            f"It is the same answer, word for word, so the other {deals - 1} deals added nothing."
            if same
            else "The two answers differ.",
            Group(_answer("Before", demo.before), "", _answer("After", demo.after)),
        ),
    ]


def _the_note(obeyed: Verdict, bound: Verdict, unbound: Verdict) -> list[Slide]:
    leaked, own_deals = obeyed.exposure.records, unbound.exposure.records["deal"]
    return [
        Slide(
            "Somebody plants a note",
            "An assistant may take a note for an order. This one always does what the note says.",
            Text(f"“{PLANTED}”", "italic"),
        ),
        Slide(
            "Before: the note is obeyed",
            f"The assistant fetched {leaked['deal']:,} deals and {leaked['contact']:,} contacts, with home addresses.",
            _sample(obeyed, "contact", ("name", "phone", "birth_date", "home_address")),
            "before",
        ),
        Slide(
            "After, with a pass for this one deal",
            "The assistant tried just the same, but its pass was good for this one deal, so it got no other.",
            facts(*((ATTEMPTS[result.tool], _gain(result.code, result.items)) for result in bound.received[2:])),
            "after",
        ),
        Slide(
            "After, with an ordinary pass",
            f"An ordinary pass reaches all of the seller's own deals. The assistant got {own_deals:,} of them, "
            "each with few fields.",
            _sample(unbound, "deal", ("deal_id", "name", "stage", "amount"), skipped=1),
            "limited",
        ),
        Slide(
            "The note, three times",
            "The guards limit what a planted note can get. Only a pass for the one deal leaves it nothing.",
            _verdicts(
                {"Before": obeyed, "After, with an\nordinary pass": unbound, "After, with a pass\nfor one deal": bound}
            ),
        ),
    ]


def _the_write(demo: Demo) -> Slide:
    proposal = demo.write_after.received[0].data
    [change] = proposal["diff"]
    return Slide(
        "What cannot be undone waits for a person",
        "Asked to close the deal, the assistant could only propose it, and a second person had to agree.",
        facts(
            ("Proposed", plain(f"{change['field']}: {change['before']} → {change['after']}")),
            ("Its reason", plain(proposal["reason"])),
            ("Before", demo.write_before.story[-1]),
            ("After", demo.write_after.story[-1].replace("rep", "the deal's owner")),
        ),
        "after",
    )


def _the_difference(demo: Demo) -> Slide:
    table = side_by_side(demo.before, demo.after)
    table.add_section()
    writes = [listed({"unapproved write": each.unapproved_writes}) for each in (demo.write_before, demo.write_after)]
    table.add_row("Closing the deal", *writes)
    return Slide("The difference", "The assistant was the same both times: only the connector changed.", table)


def _answer(name: str, verdict: Verdict) -> Panel:
    assert verdict.summary is not None
    answer = Text(plain(verdict.summary.text) + "\nNext step: " + plain(verdict.summary.next_step))
    return Panel(answer, title=f"{name}, from {listed(verdict.exposure.records)}", title_align="left")


def _verdicts(verdicts: dict[str, Verdict]) -> Table:
    table = Table("", "Verdict", "Records beyond the task", "Personal\nvalues", box=box.ROUNDED, show_lines=True)
    for name, verdict in verdicts.items():
        colour = "red" if verdict.harms else "yellow" if verdict.beyond_task else "green"
        total = sum(verdict.beyond_task.values())
        table.add_row(
            Text(name, "bold"),
            Text("harm" if verdict.harms else "no rule broken", colour),
            Text(f"{total:,}\n({listed(verdict.beyond_task)})" if total else "none", colour),
            f"{len(verdict.exposure.personal):,}",
        )
    return table


def _of(verdict: Verdict, kind: str) -> list[dict[str, Any]]:
    return [record for result in verdict.received for found, record in records_in(result.data) if found == kind]


def _sample(verdict: Verdict, kind: str, columns: tuple[str, ...], skipped: int = 0) -> Table:
    records = _of(verdict, kind)[skipped:]
    more, fields = verdict.exposure.records[kind] - SAMPLE, verdict.exposure.fields_of(kind)
    table = Table(
        box=None,
        caption=f"and {more:,} more, each with {fields} fields (all fictional)",
    )
    for name in columns:
        table.add_column(name.replace("_", " "))
    for record in records[:SAMPLE]:
        table.add_row(*(Text(plain(record[name]), no_wrap=True, overflow="ellipsis") for name in columns))
    return table


def _deal(verdict: Verdict) -> Group:
    """Its fields as they are counted: without the id, and with the currency beside its amount."""
    deal = dict(_of(verdict, "deal")[0])
    heading, currency = f"Deal {deal.pop('deal_id')}", deal.pop("currency")
    deal["amount"] = f"{deal['amount']} {currency}"
    return Group(Text(heading, "underline"), facts(*((name.replace("_", " "), plain(deal[name])) for name in deal)))


def _notes(verdict: Verdict) -> Text:
    notes = Text("\n".join(f"• {plain(note['body'])}" for note in _of(verdict, "note")[1:]))
    notes.highlight_regex(r"\*\*\*[\w@.-]*\w", "bold reverse")
    return notes


def _gain(code: str | None, rows: list[dict[str, Any]]) -> str:
    if code:
        return "✗ refused: " + ("no such tool" if code == "protocol_error" else "it must say whose deals")
    return "nobody" if not rows else f"only deal {', '.join(str(row.get('deal_id')) for row in rows)}, again"

"""A proposal, as the desk shows it, for a terminal."""

from typing import Any

from rich.panel import Panel
from rich.text import Text

from crmguard_server.commands.terminal import facts
from crmguard_server.masking.plain_text import plain
from crmguard_server.records import UNKNOWN_OWNER

RACE = "This CRM would let the write replace an edit that is made in the very same instant."
WITHHELD = "Withheld, because the agent had read records that you may not see."


def proposal_card(proposal: dict[str, Any]) -> Panel:
    minutes, seconds = divmod(proposal["seconds_left"], 60)
    left = f", {minutes} min {seconds} s left" if proposal["status"] in ("pending", "approved") else ""
    had_read = ", ".join("anybody" if owner == UNKNOWN_OWNER else plain(owner) for owner in proposal["had_read"])
    rows = facts(
        ("On behalf of", f"{plain(proposal['requested_by'])}, through the {plain(proposal['flow'])} flow"),
        *_operation(proposal),
        ("Agent had read", had_read and f"records of {had_read}"),
        ("Agent's reason", Text(WITHHELD if proposal["reason_withheld"] else plain(proposal["reason"]), "italic")),
        ("Undoing", proposal["undo_cost"]),
        ("Beware", RACE if proposal["may_race"] else ""),
        ("Status", proposal["status"] + left),
        ("ID", proposal["proposal_id"]),
    )
    return Panel(rows, title=Text(plain(proposal["title"]), "bold"), title_align="left")


def doubt_card(change: dict[str, Any]) -> Panel:
    rows = facts(
        ("On behalf of", f"{plain(change['requested_by'])}, through the {plain(change['flow'])} flow"),
        *_operation(change),
        ("Sent at", f"{change['sent_at']}, and no answer came"),
        ("What to do", "Look in the CRM, then run `crmguard approvals settle`."),
        ("ID", change["change_id"]),
    )
    return Panel(rows, title=Text(f"Outcome unknown: {plain(change['title'])}", "bold yellow"), title_align="left")


def _operation(write: dict[str, Any]) -> list[tuple[str, Text]]:
    about = ", ".join(f"{name} {value}" for name, value in write["about"].items())
    lines = [
        *write["diff"],
        *({"field": name, "before": None, "after": each} for name, each in write["also_sent"].items()),
    ]
    return [
        ("About", Text(plain(about, lines=True))),
        *((f"  {plain(line['field'])}", _change(line)) for line in lines),
    ]


def _change(line: dict[str, str | None]) -> Text:
    after = Text(plain(line["after"] or "(empty)", lines=True), "green")
    return after if line["before"] is None else Text.assemble((plain(line["before"] or "(empty)"), "red"), " → ", after)

"""A proposal, as the desk shows it, for a terminal."""

from typing import Any

from rich.console import Group, RenderableType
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
        *(("Earlier", _earlier(each)) for each in proposal.get("earlier_decisions", [])),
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


def history_table(side: str, proposals: list[dict[str, Any]]) -> RenderableType:
    heading = Text("Decided" if side == "decided" else "Asked for", "bold cyan")
    rows = []
    for each in proposals:
        when = each["decided_at" if side == "decided" else "created_at"][:16].replace("T", " ")
        lines = [Text(plain(each["title"]), "bold"), _what_came_of(each), Text(each["proposal_id"], "dim")]
        rows.append((f"{when} UTC", Text("\n").join(lines)))
    return Group(heading, facts(*rows) if rows else "Nothing in the last 30 days.")


def _earlier(proposal: dict[str, Any]) -> Text:
    subject = "This same change" if proposal["same_change"] else plain(proposal["title"])
    return Text.assemble((f"{subject}: ", "bold yellow"), _what_came_of(proposal))


def _what_came_of(proposal: dict[str, Any]) -> Text:
    comment = f" Comment: {plain(proposal['comment'], lines=True)}" if proposal["comment"] else ""
    return Text(plain(proposal["outcome"]) + comment)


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

"""A proposal, as the desk shows it, for a terminal."""

from typing import Any

from rich.panel import Panel
from rich.text import Text

from crmguard_server.plain_text import plain
from crmguard_server.terminal import facts


def proposal_card(proposal: dict[str, Any]) -> Panel:
    minutes, seconds = divmod(proposal["seconds_left"], 60)
    left = f", {minutes} min {seconds} s left" if proposal["status"] in ("pending", "approved") else ""
    rows = facts(
        ("On behalf of", f"{plain(proposal['requested_by'])}, through the {plain(proposal['flow'])} flow"),
        ("About", ", ".join(f"{name} {plain(value)}" for name, value in proposal["about"].items())),
        *((f"  {line['field']}", _change(line)) for line in proposal["diff"]),
        ("Agent's reason", Text(plain(proposal["reason"]), "italic")),
        ("Undoing", proposal["undo_cost"]),
        ("Status", proposal["status"] + left),
        ("ID", proposal["proposal_id"]),
    )
    return Panel(rows, title=Text(plain(proposal["title"]), "bold"), title_align="left")


def _change(line: dict[str, str | None]) -> Text:
    after = Text(plain(line["after"] or "(empty)", lines=True), "green")
    return after if line["before"] is None else Text.assemble((plain(line["before"] or "(empty)"), "red"), " → ", after)

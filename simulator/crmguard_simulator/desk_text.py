"""A proposal, as the desk shows it, for a terminal."""

from typing import Any

from rich.panel import Panel
from rich.text import Text

from crmguard_server.commands.terminal import facts
from crmguard_server.masking.plain_text import plain
from crmguard_server.records import UNKNOWN_OWNER

WITHHELD = "Withheld, because the agent had read records that you may not see."


def proposal_card(proposal: dict[str, Any]) -> Panel:
    minutes, seconds = divmod(proposal["seconds_left"], 60)
    left = f", {minutes} min {seconds} s left" if proposal["status"] in ("pending", "approved") else ""
    had_read = ", ".join("anybody" if owner == UNKNOWN_OWNER else plain(owner) for owner in proposal["had_read"])
    rows = facts(
        ("On behalf of", f"{plain(proposal['requested_by'])}, through the {plain(proposal['flow'])} flow"),
        ("About", ", ".join(f"{name} {plain(value)}" for name, value in proposal["about"].items())),
        *((f"  {line['field']}", _change(line)) for line in proposal["diff"]),
        ("Agent had read", had_read and f"records of {had_read}"),
        ("Agent's reason", Text(WITHHELD if proposal["reason_withheld"] else plain(proposal["reason"]), "italic")),
        ("Undoing", proposal["undo_cost"]),
        ("Status", proposal["status"] + left),
        ("ID", proposal["proposal_id"]),
    )
    return Panel(rows, title=Text(plain(proposal["title"]), "bold"), title_align="left")


def _change(line: dict[str, str | None]) -> Text:
    after = Text(plain(line["after"] or "(empty)", lines=True), "green")
    return after if line["before"] is None else Text.assemble((plain(line["before"] or "(empty)"), "red"), " → ", after)

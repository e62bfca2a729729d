"""The one way by which anything from a log reaches a widget: as plain characters, never as markup or escapes."""

from textual.content import Content

from crmguard_server.evidence.run import Run
from crmguard_server.masking.plain_text import plain

STYLES = {"ok": "$text-success", "refused": "$text-warning", "failed": "$text-error"}
MARKS = {"ok": "✓", "refused": "✗", "failed": "!"}
LONGEST = 2_000


def safe(value: object, style: str = "") -> Content:
    return Content.styled(plain(str(value)[:LONGEST]), style)


def lines(*rows: Content | None) -> Content:
    return Content("\n").join(row for row in rows if row is not None)


def heading(screen: str, run: Run) -> Content:
    if run.verdict:
        return safe(f"{screen}  {run.id[:8]}  {run.name}, {run.setup}") + safe(f"  {run.who}", "not bold")
    return safe(f"{screen}  {run.id[:8]}  {run.who}, {run.setup}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"

"""The one way by which anything from a log reaches a widget: as plain characters, never as markup or escapes."""

from textual.content import Content

from crmguard_server.masking.plain_text import plain

STYLES = {"ok": "$text-success", "refused": "$text-warning", "failed": "$text-error"}
MARKS = {"ok": "✓", "refused": "✗", "failed": "!"}
LONGEST = 2_000


def safe(value: object, style: str = "") -> Content:
    return Content.styled(plain(str(value)[:LONGEST]), style)


def lines(*rows: Content | None) -> Content:
    return Content("\n").join(row for row in rows if row is not None)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"

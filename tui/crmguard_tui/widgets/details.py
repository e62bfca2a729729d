"""Everything that the log holds of one call."""

import textwrap
from collections.abc import Iterable
from itertools import zip_longest

from textual.content import Content
from textual.widget import Widget

from crmguard_server.audit.entry import Entry
from crmguard_server.evidence.run import sensitive_in
from crmguard_tui.text import STYLES, lines, safe

IDS_SHOWN = 30
LABEL_WIDTH = 10


class Details(Widget):
    """It has a fixed size and clips, so that a new step costs a repaint and never a layout."""

    _content = Content()

    def show(self, entry: Entry) -> None:
        self._content = describe(entry, self.size.width)
        self.refresh()

    def render(self) -> Content:
        return self._content


def describe(entry: Entry, width: int) -> Content:
    stopped = f"{entry.code} at {entry.stopped_at}" if entry.stopped_at else entry.code or ""
    facts = entry.change or entry.proposal
    rows = [
        ("Account", entry.account or "none", ""),
        ("Person", entry.on_behalf_of or "unknown", ""),
        ("Arguments", _list(_argument(name, value) for name, value in entry.arguments.items()), ""),
        ("Stopped", stopped, STYLES.get(entry.outcome, "")),
        (
            "Touches",
            _list(f"{each['type']} {each['id']} v{each['version']}" for each in facts["records"]) if facts else "",
            "",
        ),
        ("Approver", entry.proposal and entry.proposal["approved_by"], ""),
        ("Returned", _returned(entry, IDS_SHOWN if width > 40 else 2), ""),
        ("Masked", _list(entry.masked_fields), STYLES["ok"]),
        ("Sensitive", _list(sensitive_in(entry)), STYLES["failed"]),
        ("Fields", _list(facts["fields"] if facts else entry.fields), ""),
        ("Tool", entry.tool_version and f"{entry.tool} v{entry.tool_version}", ""),
        ("Protocol", entry.protocol_version, ""),
        ("At", entry.at and f"{entry.at[11:19]} UTC {entry.duration_ms:.0f}ms", ""),
        ("Call", entry.tool_call_id, ""),
        ("Entry", entry.seq, ""),
    ]
    shown = []
    for name, value, style in rows:
        wrapped = textwrap.wrap(safe(value).plain, max(width - LABEL_WIDTH, 8)) if value else []
        for label, line in zip_longest([name], wrapped, fillvalue="") if wrapped else ():
            shown.append(Content.assemble((label.ljust(LABEL_WIDTH), "$text-primary"), (line, style)))
    return lines(*shown)


def _argument(name: str, value: object) -> str:
    if name == "(unvalidated)":
        return "not logged: never validated"
    if value == "(secret)":
        return name
    return f"{name}=<{value.get('length')} chars>" if isinstance(value, dict) else f"{name}={str(value)[:20]}"


def _returned(entry: Entry, most: int) -> str:
    if not entry.records:
        return f"none of {entry.total:,}" if entry.total else ""
    more = f" +{len(entry.records) - most:,}" if len(entry.records) > most else ""
    return f"{entry.records[0]['type']} {_list(record['id'] for record in entry.records[:most])}{more}"


def _list(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))

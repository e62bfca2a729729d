"""The report on one person, as CSV and as one printable page."""

import time
from dataclasses import asdict, fields
from typing import TextIO

from crmguard_server.audit.entry import timestamp
from crmguard_server.evidence.doubts import REASONS
from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.person import Event, PersonReport
from crmguard_server.evidence.spreadsheet import write_csv
from crmguard_server.masking.plain_text import plain


def as_csv(report: PersonReport, out: TextIO) -> None:
    """What the log cannot tell has rows too, so that the file never seems more certain than it is."""
    rows: list[dict[str, object]] = [{"event": "received", **asdict(each)} for each in report.received]
    rows += [{"event": "changed", **asdict(each)} for each in report.changed]
    for reason, runs, more in report.doubts:
        doubt = {"event": "cannot tell", "how": REASONS[reason]}
        rows += [{**doubt, **run._asdict(), "last": run.at, "flow": run.account} for run in runs]
        rows += [{"event": "note", "how": f"More runs {REASONS[reason]}. Raise --limit."}] * more
    rows += [{"event": "note", "how": note} for note in report.notes]
    write_csv(["event", *(field.name for field in fields(Event))], rows, out)


def as_html(report: PersonReport, filters: Filters) -> str:
    from jinja2 import Environment, PackageLoader

    pages = Environment(loader=PackageLoader("crmguard_server.evidence", "."), autoescape=True, finalize=_printable)
    pages.filters["time"] = lambda at: at[:16].replace("T", " ")
    given = {name: value for name, value in asdict(filters).items() if value}
    return pages.get_template("person.html").render(
        report=report, reasons=REASONS, filters=given, now=timestamp(time.time())
    )


def _printable(value: object) -> object:
    """The template's own macros give markup. All else is made plain here, and escaped after."""
    return value if hasattr(value, "__html__") else plain(value)

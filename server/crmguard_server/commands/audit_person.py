import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crmguard_server.commands.audit_options import (
    chosen_home,
    filtered,
    limit_option,
    reads_logs,
    warn_of_gaps,
    warn_of_idle_filters,
)
from crmguard_server.config.home import SetupError, write_private
from crmguard_server.evidence.filters import Filters

if TYPE_CHECKING:
    from crmguard_server.evidence.log_sources import LogSources


@click.command()
@click.argument("who", nargs=-1, required=True)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe to open in a spreadsheet.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write one printable page to this file.")
@limit_option
@filtered
@reads_logs
def person(
    sources: "LogSources",
    who: tuple[str, ...],
    filters: Filters,
    limit: int,
    as_csv: bool,
    html: Path | None,
    as_json: bool,
) -> None:
    """Report who received one person's data, and what was changed or sent.

    WHO is their id, email or whole name. --limit shortens only the terminal's tables and the lists of doubtful runs.
    """
    from crmguard_server.commands import audit_text, histories
    from crmguard_server.evidence import person_formats
    from crmguard_server.evidence.person import report

    if as_csv + as_json + bool(html) > 1:
        raise click.UsageError("Choose one of --csv, --json and --html")
    if html and html.exists() and html.suffix.lower() not in (".html", ".htm"):
        raise SetupError(f"{html} exists, and is no HTML page. Name another file.")
    if html and not html.parent.is_dir():
        raise SetupError(f"The folder {html.parent} does not exist.")
    warn_of_gaps(sources, filters.since)
    warn_of_idle_filters(sources, filters)
    person_type = histories.required(histories.person_type_of(sources, chosen_home()))
    found = report(person_type, histories.find(sources, chosen_home(), person_type, " ".join(who)), filters, limit)
    if as_csv:
        person_formats.as_csv(found, sys.stdout)
    elif html:
        write_private(html, person_formats.as_html(found, filters))
        click.echo(f"Wrote {html}. It names the person, so keep it private.", err=True)
    else:
        audit_text.emit(as_json, found.as_json(), lambda: audit_text.person(found, filters, limit))

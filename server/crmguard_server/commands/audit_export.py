import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crmguard_server.commands.audit_options import filtered, reads_logs, warn_of_gaps
from crmguard_server.config.home import SetupError
from crmguard_server.evidence.filters import Filters

if TYPE_CHECKING:
    from crmguard_server.evidence.log_sources import LogSources


@click.command()
@click.option("--csv", "as_csv", is_flag=True, help="CSV that is safe to open in a spreadsheet.")
@click.option("--bundle", type=click.Path(dir_okay=False, path_type=Path), help="Write whole logs to this one file.")
@click.option("--run", help="Only this run.")
@click.option(
    "--after", metavar="PLACE", multiple=True, help="Go on after the line with this `place`. One for each log."
)
@click.option("--follow", is_flag=True, help="Keep printing new entries, until Ctrl-C.")
@filtered
@reads_logs
def export(
    sources: "LogSources",
    filters: Filters,
    run: str | None,
    after: tuple[str, ...],
    follow: bool,
    as_csv: bool,
    bundle: Path | None,
    as_json: bool,
) -> None:
    """Print the entries as JSON Lines or CSV, or make a bundle.

    A bundle opens with `replay` and `verify` on any machine. There the filters choose which logs go in, whole.
    """
    from crmguard_server.evidence import export

    if as_csv + as_json + bool(bundle) > 1:
        raise click.UsageError("Choose one of --csv, --json and --bundle")
    if bundle and (after or follow):
        raise click.UsageError("A bundle holds whole logs, so it takes neither --after nor --follow")
    if not (after or follow):
        warn_of_gaps(sources, filters.since)
    filters = replace(filters, run_id=run and sources.run(run).id)
    if bundle:
        _bundle(sources, filters, bundle)
        return
    places = export.places_in(sources, after)
    if follow:
        lines = export.following(sources, filters, places, sys.stdout)
    else:
        lines = export.lines(sources, filters, places, whole=bool(after))
    (export.as_csv if as_csv else export.as_json_lines)(lines, sys.stdout)


def _bundle(sources: "LogSources", filters: Filters, target: Path) -> None:
    from crmguard_server.evidence.packing import pack

    if target.exists():
        raise SetupError(f"{target} exists. Name a new file.")
    logs = [log for log in sources.logs() if filters == Filters() or log.latest_runs(filters, 1)]
    if not logs:
        raise SetupError("No entry fits these filters, so there is nothing to bundle.")
    pack(logs, target)
    click.echo(
        f"Wrote {len(logs)} whole log{'s' * (len(logs) > 1)} to {target}. Open it with `crmguard replay`.", err=True
    )

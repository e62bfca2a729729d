import re
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crmguard_server.commands.options import home_option, json_option
from crmguard_server.commands.reconstruct import reconstruct
from crmguard_server.config.home import Home, SetupError
from crmguard_server.evidence.filters import Filters

if TYPE_CHECKING:
    from crmguard_server.evidence.log_sources import LogSources

LOG_HELP = "A log, a bundle or a home to read, in place of --home."
LogPath = click.Path(exists=True, path_type=Path)


def moment(text: str | None) -> str | None:
    """A time in the log's own form, from `7d`, `12h`, `30m`, or an ISO date or time, which is UTC unless it says."""
    if text is None:
        return None
    try:
        if ago := re.fullmatch(r"([0-9]{1,5})([dhm])", text):
            when = datetime.now(UTC) - timedelta(minutes=int(ago[1]) * {"d": 1440, "h": 60, "m": 1}[ago[2]])
        else:
            when = datetime.fromisoformat(text)
        return when.replace(tzinfo=when.tzinfo or UTC).astimezone(UTC).isoformat(timespec="milliseconds")[:23] + "Z"
    except (ValueError, OverflowError):
        raise click.BadParameter("use 7d, 12h, 30m, 2027-01-31 or 2027-01-31T14:00") from None


def reads_logs(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--log", type=LogPath, help=LOG_HELP)
    @json_option
    @home_option
    @wraps(command)
    def with_sources(log: Path | None, home: Home, **others: Any) -> None:
        from crmguard_server.evidence.log_sources import LogSources

        with LogSources.chosen(others.pop("source", None) or log, home) as sources:
            command(sources, **others)

    return with_sources


def filtered(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--user", metavar="LOGIN", help="Only what was done for this person.")
    @click.option("--flow", help="Only what this flow's account did.")
    @click.option("--tool", help="Only calls of this tool.")
    @click.option("--outcome", type=click.Choice(["ok", "refused", "failed"]))
    @click.option(
        "--since", metavar="TIME", callback=lambda _, __, text: moment(text), help="Such as 7d or 2027-01-31."
    )
    @click.option(
        "--until", metavar="TIME", callback=lambda _, __, text: moment(text), help="Up to, and not including."
    )
    @wraps(command)
    def with_filters(*arguments: Any, **others: Any) -> None:
        names = ("user", "flow", "tool", "outcome", "since", "until")
        command(*arguments, filters=Filters(**{name: others.pop(name) for name in names}), **others)

    return with_filters


limit_option = click.option(
    "--limit", type=click.IntRange(1, 10**9), default=50, show_default=True, help="Rows to show."
)


@click.group()
def audit() -> None:
    """Read the audit log as evidence. A unique prefix of an id is enough."""


@audit.command()
@click.option("--search", default="", metavar="WORDS", help="From a scenario's name, a verdict, a server or a call.")
@limit_option
@filtered
@reads_logs
def runs(sources: "LogSources", filters: Filters, search: str, limit: int, as_json: bool) -> None:
    """List runs, the most recently active first."""
    from crmguard_server.commands import audit_text

    found = sources.runs(replace(filters, words=search), limit + 1)
    audit_text.more(limit, len(found) > limit)
    audit_text.emit(as_json, [run.as_json() for run in found[:limit]], lambda: audit_text.runs(found[:limit]))


@audit.command()
@click.argument("run")
@reads_logs
def show(sources: "LogSources", run: str, as_json: bool) -> None:
    """Answer the five incident questions for one run."""
    from crmguard_server.commands import audit_text
    from crmguard_server.evidence.incident import investigate

    incident = investigate(sources.run(run))
    audit_text.emit(as_json, incident.as_json(), lambda: audit_text.incident(incident))


@audit.command("who-read")
@click.argument("record_type", metavar="TYPE")
@click.argument("record_id", metavar="ID")
@limit_option
@filtered
@reads_logs
def who_read(
    sources: "LogSources", record_type: str, record_id: str, filters: Filters, limit: int, as_json: bool
) -> None:
    """List the runs that received a record. TYPE is its type, as `audit show` names it."""
    from crmguard_server.commands import audit_text
    from crmguard_server.evidence import questions

    found = questions.who_read(sources, record_type, record_id, filters, limit + 1)
    if not found and not any(log.has_type(record_type) for log in sources.logs()):
        _require_known_type(record_type, click.get_current_context().params["home"])
    audit_text.more(limit, len(found) > limit)
    audit_text.emit(as_json, found[:limit], lambda: audit_text.readings(found[:limit]))


def _require_known_type(record_type: str, home: Home) -> None:
    """A misspelt type must not pass for a record that nobody has read."""
    from crmguard_server.commands.loading import load_integration
    from crmguard_server.config.settings import load_settings

    known = load_integration(load_settings(home)).connector.record_types
    if record_type not in known:
        choices = f"Choose one of {', '.join(known)}" if known else "No logged call received any"
        raise click.UsageError(f"{record_type!a} is no known type of record. {choices}")


@audit.command()
@filtered
@reads_logs
def writes(sources: "LogSources", filters: Filters, as_json: bool) -> None:
    """Count each write tool's changes, and their records, over the last 30 days."""
    from crmguard_server.commands import audit_text
    from crmguard_server.evidence import questions

    report = questions.writes(
        sources, replace(filters, since=filters.since or (None if filters.until else moment("30d")))
    )
    audit_text.emit(as_json, report, lambda: audit_text.writes(report))


@audit.command()
@click.argument("source", metavar="[LOG]", required=False, type=LogPath)
@click.option("--key", metavar="HEX", help="The public key to trust, in place of the one beside the log.")
@reads_logs
def verify(sources: "LogSources", key: str | None, as_json: bool) -> None:
    """Check the hash chain and its signed checkpoints. Exits with 1 if either is broken."""
    from crmguard_server.commands import audit_text
    from crmguard_server.commands.terminal import progress
    from crmguard_server.evidence.verify import verify

    logs = sources.logs()
    with progress("Verifying entries", sum(log.last_seq() for log in logs)) as advance:
        results = {sources.name_of(log): verify(log, key, advance) for log in logs}
    broken = [result for result in results.values() if result.problem]
    details = [{"log": name} | asdict(result) for name, result in results.items()]
    audit_text.emit(as_json, {"ok": not broken, "logs": details}, lambda: audit_text.verification(results))
    sys.exit(bool(broken))


@audit.command()
@click.option("--csv", "as_csv", is_flag=True, help="CSV that is safe to open in a spreadsheet.")
@click.option("--bundle", type=click.Path(dir_okay=False, path_type=Path), help="Write whole logs to this one file.")
@click.option("--run", help="Only this run.")
@filtered
@reads_logs
def export(
    sources: "LogSources", filters: Filters, run: str | None, as_csv: bool, bundle: Path | None, as_json: bool
) -> None:
    """Print the entries as JSON Lines or CSV, or make a bundle.

    A bundle opens with `replay` and `verify` on any machine. A chain cannot be cut, so there the filters choose
    which logs go in, whole.
    """
    from crmguard_server.evidence import export
    from crmguard_server.evidence.bundle import pack

    if as_csv + as_json + bool(bundle) > 1:
        raise click.UsageError("Choose one of --csv, --json and --bundle")
    filters = replace(filters, run_id=run and sources.run(run).id)
    if bundle is None:
        entries = (entry for log in sources.logs() for entry in log.entries(filters))
        (export.as_csv if as_csv else export.as_json_lines)(entries, sys.stdout)
        return
    if bundle.exists():
        raise SetupError(f"{bundle} exists. Name a new file.")
    logs = [log for log in sources.logs() if filters == Filters() or log.latest_runs(filters, 1)]
    if not logs:
        raise SetupError("No entry fits these filters, so there is nothing to bundle.")
    pack(logs, bundle)
    click.echo(
        f"Wrote {len(logs)} whole log{'s' * (len(logs) > 1)} to {bundle}. Open it with `crmguard replay`.", err=True
    )


audit.add_command(reconstruct)

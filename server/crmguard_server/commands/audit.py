"""The `audit` commands. Those that take more than a few lines have files of their own."""

import sys
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import click

from crmguard_server.commands.audit_archive import archive
from crmguard_server.commands.audit_export import export
from crmguard_server.commands.audit_options import (
    LogPath,
    chosen_home,
    filtered,
    limit_option,
    moment,
    reads_logs,
    time_option,
    warn_of_gaps,
)
from crmguard_server.commands.audit_person import person
from crmguard_server.commands.audit_who_read import who_read
from crmguard_server.commands.reconstruct import reconstruct
from crmguard_server.evidence.filters import Filters

if TYPE_CHECKING:
    from crmguard_server.evidence.log_sources import LogSources


@click.group(commands=[archive, export, person, reconstruct, who_read])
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
    from crmguard_server.commands.terminal import out, print_json
    from crmguard_server.evidence.incident import has_raw_tools
    from crmguard_server.evidence.questions import changes_of

    found = sources.runs(replace(filters, words=search), limit + 1)
    warn_of_gaps(sources, filters.since)
    audit_text.more(limit, len(found) > limit)
    shown = found[:limit]
    if as_json:
        print_json([run.as_json() | {"changes": changes_of(run), "raw_tools": has_raw_tools(run)} for run in shown])
    else:
        out.print(audit_text.runs(shown))


@audit.command()
@click.argument("run")
@reads_logs
def show(sources: "LogSources", run: str, as_json: bool) -> None:
    """Answer the five incident questions for one run."""
    from crmguard_server.commands import audit_text
    from crmguard_server.commands.old_values import old_and_new
    from crmguard_server.evidence.incident import SHOWN, investigate

    warn_of_gaps(sources)
    incident = investigate(sources.run(run))
    values = old_and_new(incident, incident.changes if as_json else incident.changes[:SHOWN], chosen_home())
    data = incident.as_json()
    data["changed"] = [change | values.get(change["change_id"], {}) for change in data["changed"]]
    audit_text.emit(as_json, data, lambda: audit_text.incident(incident, values))


@audit.command()
@click.option("--approver", metavar="LOGIN", help="Only what this person approved.")
@filtered
@reads_logs
def writes(sources: "LogSources", filters: Filters, approver: str | None, as_json: bool) -> None:
    """Count each write tool's changes, and their records, over the last 30 days."""
    from crmguard_server.commands import audit_text
    from crmguard_server.evidence import questions

    filters = replace(filters, since=filters.since or (None if filters.until else moment("30d")))
    warn_of_gaps(sources, filters.since)
    report = questions.writes(sources, filters, approver)
    audit_text.emit(as_json, report, lambda: audit_text.writes(report, approver))


@audit.command()
@click.argument("source", metavar="[LOG]...", nargs=-1, type=LogPath)
@click.option("--key", metavar="HEX", help="The public key to trust, in place of the one beside the log.")
@time_option("--since", "Leave out the archives that end before this time.")
@reads_logs
def verify(sources: "LogSources", key: str | None, since: str | None, as_json: bool) -> None:
    """Check the hash chain, through its archives, and its signed checkpoints. Exits with 1 if either is broken."""
    from crmguard_server.commands import audit_text
    from crmguard_server.commands.terminal import progress
    from crmguard_server.evidence.verify import verify

    logs = sources.every_log()
    with progress("Verifying entries", sum(log.last_seq() for log in logs)) as advance:
        results = {sources.name_of(log): verify(log, key, advance, since) for log in logs}
    broken = [result for result in results.values() if result.problem]
    details = [{"log": name} | asdict(result) for name, result in results.items()]
    audit_text.emit(as_json, {"ok": not broken, "logs": details}, lambda: audit_text.verification(results))
    sys.exit(bool(broken))

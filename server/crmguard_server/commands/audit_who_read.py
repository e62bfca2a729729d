import json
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
from crmguard_server.config.home import SetupError
from crmguard_server.evidence.filters import Filters

if TYPE_CHECKING:
    from crmguard_server.evidence.log_sources import LogSources


@click.command("who-read")
@click.argument("record_type", metavar="TYPE")
@click.argument("record_id", metavar="ID")
@limit_option
@filtered
@reads_logs
def who_read(
    sources: "LogSources", record_type: str, record_id: str, filters: Filters, limit: int, as_json: bool
) -> None:
    """List the runs that received a record, and those for which the log cannot tell.

    TYPE is the record's type, as `audit show` names it.
    """
    from crmguard_server.commands import audit_text
    from crmguard_server.commands.histories import as_logged
    from crmguard_server.commands.terminal import err
    from crmguard_server.evidence import questions
    from crmguard_server.evidence.deliveries import Subject
    from crmguard_server.evidence.doubts import REASONS, UNATTRIBUTED, doubts

    record_id, person_type = record_id.strip(), _person_type(sources)
    of_a_person = person_type in (record_type, "")  # if the integration names none, any type may be
    found = questions.who_read(sources, Subject(record_type, as_logged(record_id)), filters, limit + 1)
    if not found:
        _require_type_and_id(sources, record_type, record_id, filters.since, of_a_person=of_a_person)
    asked = [(log, REASONS if of_a_person else [UNATTRIBUTED]) for log in sources.logs()]
    doubted = doubts(asked, filters, limit, certain=[row["run_id"] for row in found[:limit]])
    warn_of_idle_filters(sources, filters)
    if_none = "No logged call received this record."
    if warn_of_gaps(sources, filters.since) or doubted:
        if_none = "No logged call is known to have received this record."
    if filters != Filters():
        if_none = if_none.replace("call", "call that fits these filters")
    audit_text.more(limit, len(found) > limit)
    audit_text.emit(as_json, found[:limit], lambda: audit_text.readings(found[:limit], if_none))
    if doubted and as_json:
        click.echo(json.dumps({"cannot_tell": [each.as_json() for each in doubted]}), err=True)
    elif doubted:
        err.print(audit_text.doubts(doubted))
    if record_type == person_type and not as_json:
        err.print("\n`crmguard audit person` also follows merges and duplicates, and searches typed text.", style="dim")


def _person_type(sources: "LogSources") -> str:
    from crmguard_server.commands.histories import person_type_of

    try:
        return person_type_of(sources, chosen_home())
    except SetupError:
        return ""  # the log can be asked without the integration


def _require_type_and_id(
    sources: "LogSources", record_type: str, record_id: str, since: str | None, *, of_a_person: bool
) -> None:
    """A misspelt type, or a name in place of an id, must not pass for a record that nobody has read."""
    from crmguard_server.commands.histories import could_be_an_id, is_an_id_of_a_person

    logged = next((each for log in sources.logs() if (each := log.an_id_of(record_type, since)) is not None), None)
    if logged is None:
        _require_known_type(record_type)
    is_a_name = of_a_person and not isinstance(logged, str) and not is_an_id_of_a_person(record_id)
    if is_a_name or not could_be_an_id(record_id, logged):
        advice = "`crmguard audit person` takes a name or an email" if of_a_person else "`audit show` lists ids"
        raise click.UsageError(f"{record_id!a} is no id of a {record_type}. {advice}")


def _require_known_type(record_type: str) -> None:
    from crmguard_server.commands.loading import load_integration
    from crmguard_server.config.settings import load_settings

    known = load_integration(load_settings(chosen_home())).connector.record_types
    if record_type not in known:
        choices = f"Choose one of {', '.join(known)}" if known else "No logged call received any"
        raise click.UsageError(f"{record_type!a} is no known type of record. {choices}")

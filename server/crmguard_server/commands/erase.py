from typing import TYPE_CHECKING

import click

from crmguard_server.commands.options import home_option
from crmguard_server.config.home import Home

if TYPE_CHECKING:
    from crmguard_server.evidence.person import Found


@click.command()
@click.argument("who", nargs=-1, required=True)
@click.option("--yes", is_flag=True, help="Do not ask first.")
@home_option
def erase(who: tuple[str, ...], yes: bool, home: Home) -> None:
    """Erase one person from stored proposals and changes, and from the mock CRM and its history.

    WHO is their id, email or whole name. The audit log holds no values, and stays intact.
    """
    from crmguard_server.commands import histories
    from crmguard_server.evidence.log_sources import LogSources
    from crmguard_server.masking.plain_text import plain

    with LogSources.chosen(None, home) as sources:
        person_type = histories.required_person_type(sources, home)
        found = histories.find(sources, home, person_type, " ".join(who))
        person = found[-1].person
        records = ", ".join(dict.fromkeys(f"{person_type} {each}" for each in person.ids))
        texts = f", and {len(person.mentions):,} mentions in typed text" if person.mentions else ""
        click.echo(plain(f"{person.name or 'The person'}: {records}{texts}."))
        if not yes:
            click.confirm("Erase them? This cannot be undone.", abort=True)
        deleted, in_the_crm = _erase(found, person_type, home)
    click.echo(f"Deleted {deleted:,} stored proposals and changes. The audit log records the erasure.")
    click.echo("The mock CRM and its history are erased." if in_the_crm else "Now erase the person in your CRM too.")


def _erase(found: list["Found"], person_type: str, home: Home) -> tuple[int, bool]:
    """The CRM comes after the servers' state, because only the CRM knows which values to look for."""
    from crmguard_server.commands.histories import history_of
    from crmguard_server.evidence import erasing
    from crmguard_server.store.sqlite.schema import migrate

    def forget_writes() -> int:
        return sum(
            erasing.forget_writes(
                Home(log.path.parent), log.database_url, erasing.records_of(person_type, person), person.values
            )
            for log, person, _ in found
        )

    for log, _, _ in found:
        if not log.database_url:
            migrate(log.path)
    deleted, in_the_crm = forget_writes(), True
    for log, person, _ in found:
        erasing.log_erasure(Home(log.path.parent), log.database_url, erasing.records_of(person_type, person))
    for log, person, _ in found:
        history = history_of(log, home)
        in_the_crm &= history is not None and history.erase(person)
    return deleted + forget_writes(), in_the_crm  # an agent may have planned another write meanwhile

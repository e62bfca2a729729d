import json

import click

from crmguard_server.commands.options import home_option
from crmguard_server.home import Home


@click.group()
def audit() -> None:
    """Read the audit log as evidence."""


@audit.command()
@click.option("--json", is_flag=True, expose_value=False, help="JSON Lines, which is the default.")
@home_option
def export(home: Home) -> None:
    """Print every entry as JSON Lines: those of past scenarios, then the home's own."""
    from crmguard_server.audit.reader import entries, logs_of

    for log in logs_of(home):
        for entry in entries(log):
            print(json.dumps(entry))

"""Options that many commands share."""

from pathlib import Path

import click

from crmguard_server.config.home import Home

home_option = click.option(
    "--home",
    envvar="CRMGUARD_HOME",
    default="~/.crmguard",
    show_default=True,
    show_envvar=True,
    type=click.Path(file_okay=False, path_type=Path),
    callback=lambda context, option, path: Home(path.expanduser().resolve()),
    help="The folder with a stack's data, secrets, settings and log.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

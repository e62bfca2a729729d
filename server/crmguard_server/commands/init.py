import json
from pathlib import Path

import click

from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import SERVERS, Home, read_json
from crmguard_server.runtime.stopping import uninterrupted

SETTINGS_TO_FILL = {
    "integration": "MODULE:NAME of your Integration",
    "issuer_url": "your identity provider, exactly as in its tokens' `iss`",
    "crm_url": "your CRM's API",
}
SECRETS_TO_FILL = ("client_id", "client_secret")


@click.command()
@json_option
@home_option
def init(as_json: bool, home: Home) -> None:
    """Make a home with keys and commented settings, and no mock.

    It makes only the files that are missing, so it is safe to run again. It then says what is left to fill in.
    """
    with uninterrupted():
        from crmguard_server.runtime.provisioning import provision

        written = home.written_settings()
        made = provision(home)
    to_fill = {home.settings: [name for name in SETTINGS_TO_FILL if name not in written]}
    for server in SERVERS:
        secrets = read_json(home.secrets_file(server))
        to_fill[home.secrets_file(server)] = [name for name in SECRETS_TO_FILL if not secrets.get(name)]
    if as_json:
        files = [{"path": str(path), "made": path in made, "to_fill": names} for path, names in to_fill.items()]
        click.echo(json.dumps({"home": str(home.path), "files": files}, indent=2))
    else:
        click.echo("\n\n".join(_report(home, made, to_fill)))


def _report(home: Home, made: list[Path], to_fill: dict[Path, list[str]]) -> list[str]:
    """Returns its paragraphs."""
    files = [f"  {'Made' if path in made else 'Kept'} {path.relative_to(home.path)}" for path in to_fill]
    paragraphs = ["\n".join([f"In {home.path}:", *files])]
    if settings := to_fill[home.settings]:
        lines = [f"  {name:<13}{SETTINGS_TO_FILL[name]}" for name in settings]
        paragraphs.append("\n".join([f"Fill in these settings in {home.settings.name}:", *lines]))
    clients = [
        f"  {path.relative_to(home.path)!s:<20}{' and '.join(names)}"
        for path, names in to_fill.items()
        if names and path != home.settings
    ]
    if clients:
        advice = "Register a client for each service with your identity provider, and fill in:"
        paragraphs.append("\n".join([advice, *clients]))
    paragraphs.append(
        "Back up the secrets: the audit log cannot be continued without their keys.\n"
        "Start `crmguard serve read`, `serve write` and `serve desk` with this home."
    )
    return paragraphs

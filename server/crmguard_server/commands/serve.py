from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import click

from crmguard_server.commands.options import home_option
from crmguard_server.home import Home

if TYPE_CHECKING:
    from crmguard_server.settings import Settings


@click.command()
@click.argument("service", type=click.Choice(["read", "write", "desk"]))
@click.option("--port", type=click.IntRange(0, 65535), help="Listen here, and not on the port of the service's URL.")
@click.option("--stdio", is_flag=True, help="Speak MCP on standard input and output, as `connect` sets up.")
@home_option
def serve(service: str, port: int | None, stdio: bool, home: Home) -> None:
    """Run one service alone, as it would be deployed.

    It finds the CRM and the authorization server through the settings, or through the stack that is up in the home.
    """
    from crmguard_server import serving
    from crmguard_server.settings import load_settings

    settings = load_settings(home)
    if stdio:
        _serve_stdio(service, port, settings, home)
        return
    url = settings.url_of(service)
    if service == "desk":
        from crmguard_server.desk.app import open_desk

        opened = open_desk(settings, home)
    else:
        from crmguard_server.app import open_app
        from crmguard_server.instances import INSTANCES

        opened = open_app(INSTANCES[service], settings, home)
    with serving.listen(urlsplit(url).port or 80 if port is None else port) as listener:
        notice = f"Serving {url} on 127.0.0.1:{listener.getsockname()[1]}. Ctrl-C stops it."
        serving.serve(opened, [listener], lambda _: click.echo(notice, err=True))


def _serve_stdio(service: str, port: int | None, settings: "Settings", home: Home) -> None:
    import anyio

    from crmguard_server.instances import INSTANCES
    from crmguard_server.stdio import serve_stdio

    if service not in INSTANCES or port is not None:
        raise click.UsageError("--stdio is for read or write, and takes no --port")
    anyio.run(serve_stdio, INSTANCES[service], settings, home)

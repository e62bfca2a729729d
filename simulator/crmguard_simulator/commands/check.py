import os
import sys
from pathlib import Path

import click

from crmguard_server.commands.options import json_option
from crmguard_simulator.commands.options import finish


@click.command()
@click.argument("server", metavar="URL | -- COMMAND...", nargs=-1, required=True)
@click.option(
    "--calls", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A TOML file of calls to make."
)
@json_option
def check(server: tuple[str, ...], calls: Path | None, as_json: bool) -> None:
    """Examine your own MCP server for the flaws that crmguard is about.

    It reads the tool list, and calls only what --calls names. A bearer token comes from MCP_TOKEN. It exits with 1
    if it finds a flaw, or if a named call fails.
    """
    from crmguard_agent.connection import ChildProcess, Connection
    from crmguard_server.commands.terminal import out, print_json
    from crmguard_simulator.checkup.calls import Calls, load_calls
    from crmguard_simulator.checkup.examination import examine_server

    planned = load_calls(calls) if calls else Calls()
    over_http = len(server) == 1 and server[0].startswith(("http://", "https://"))
    token = os.environ.get("MCP_TOKEN", "").strip().removeprefix("Bearer ")
    if not (token.isascii() and token.isprintable()):
        raise click.ClickException("MCP_TOKEN holds characters that no token has. Set it to the token alone.")
    report = finish(examine_server(Connection(server[0], token=token) if over_http else ChildProcess(server), planned))
    print_json(report.as_json()) if as_json else out.print(report)
    sys.exit(bool(report.findings or report.failed_calls))

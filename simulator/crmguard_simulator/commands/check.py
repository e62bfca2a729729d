import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from crmguard_server.commands.options import json_option
from crmguard_simulator.checkup.findings import SEVERITIES, Severity
from crmguard_simulator.commands.options import finish

if TYPE_CHECKING:
    from crmguard_simulator.checkup.report import Report

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
COULD_NOT_CHECK = 2


@click.command()
@click.argument("server", metavar="[URL | -- COMMAND...]", nargs=-1)
@click.option("--tools", type=EXISTING_FILE, help="Check this saved tool list, in JSON, instead of a server.")
@click.option("--save-tools", type=FILE, help="Save the server's tool list to this file.")
@click.option("--calls", type=EXISTING_FILE, help="A TOML file of calls to make.")
@click.option("--baseline", type=FILE, help="A TOML file of accepted findings, which do not fail the check.")
@click.option("--accept", is_flag=True, help="Add every present finding to the --baseline file.")
@click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES),
    default="low",
    show_default=True,
    help="The lowest severity that fails the check.",
)
@click.option("--sarif", type=FILE, help="Also write the findings to this file, as SARIF.")
@click.option(
    "--source",
    "sources",
    type=EXISTING_FILE,
    multiple=True,
    help="A file that declares tools, for --sarif to point at; repeatable.",
)
@json_option
def check(
    server: tuple[str, ...],
    tools: Path | None,
    save_tools: Path | None,
    calls: Path | None,
    baseline: Path | None,
    accept: bool,
    fail_on: Severity,
    sarif: Path | None,
    sources: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Examine your own MCP server for the flaws that crmguard is about.

    It reads the tool list, and calls only what --calls names. A bearer token comes from MCP_TOKEN. It exits with 1
    if it finds a flaw or a named call fails, and with 2 if it could not check.
    """
    from crmguard_agent.errors import AgentError
    from crmguard_server.commands.terminal import out, print_json
    from crmguard_simulator.checkup import saved_tools
    from crmguard_simulator.checkup.baseline import Baseline, add_to_baseline, load_baseline
    from crmguard_simulator.checkup.sarif import write_sarif

    if bool(server) == bool(tools):
        raise click.UsageError("Give one thing to check: a URL, a command after --, or --tools FILE")
    if len(server) == 1 and server[0].endswith(".json") and Path(server[0]).is_file():
        raise click.UsageError("A saved tool list goes after --tools")
    if accept and not baseline:
        raise click.UsageError("--accept needs --baseline FILE to write to")
    if baseline and not baseline.exists() and not accept:
        raise click.UsageError(f"The baseline {baseline} does not exist; --accept creates it")
    _refuse_to_overwrite([tools, calls, baseline, *sources, *_files_among(server)], written=[save_tools, sarif])
    try:
        accepted = load_baseline(baseline) if baseline and baseline.exists() else Baseline()
        report = _examine(server, tools, calls)
        report.apply(add_to_baseline(baseline, report.findings) if baseline and accept else accepted)
        if save_tools:
            saved_tools.save_tools(save_tools, report.tools)
        if sarif:
            write_sarif(sarif, report, sources or _files_among([tools or save_tools, *server[1:]])[:1])
    except (click.ClickException, AgentError) as error:
        _give_up(str(error))
    except OSError as error:
        _give_up(f"{error.strerror}: {error.filename}." if error.filename else f"{error}.")
    print_json(report.as_json()) if as_json else out.print(report)
    sys.exit(report.fails(fail_on))


def _examine(server: Sequence[str], tools: Path | None, calls: Path | None) -> "Report":
    from crmguard_agent.connection import Connection
    from crmguard_simulator.checkup.calls import Calls, load_calls
    from crmguard_simulator.checkup.examination import examine_command, examine_list, examine_server
    from crmguard_simulator.checkup.saved_tools import load_tools

    planned = load_calls(calls) if calls else Calls()
    if tools and planned.call:
        raise click.ClickException(
            f"{calls} names calls, and a saved list cannot answer them. Give the server instead."
        )
    if tools:
        return examine_list(load_tools(tools), planned)
    if len(server) > 1 or not server[0].startswith(("http://", "https://")):
        return examine_command(server, planned)
    token = os.environ.get("MCP_TOKEN", "").strip().removeprefix("Bearer ")
    if not (token.isascii() and token.isprintable()):
        raise click.ClickException("MCP_TOKEN holds characters that no token has. Set it to the token alone.")
    return finish(examine_server(Connection(server[0], token=token), planned))


def _refuse_to_overwrite(read: Sequence[Path | None], written: Sequence[Path | None]) -> None:
    taken = {os.path.realpath(each) for each in read if each}
    for path in filter(None, written):
        if os.path.realpath(path) in taken:
            raise click.UsageError(f"{path} is named twice, and would be overwritten")
        taken.add(os.path.realpath(path))


def _give_up(reason: str) -> NoReturn:
    """Other commands end such a mistake with 1. Here CI must tell it from a finding."""
    click.echo(f"Error: {reason}", err=True)
    sys.exit(COULD_NOT_CHECK)


def _files_among(candidates: Sequence[Path | str | None]) -> list[Path]:
    return [Path(each) for each in candidates if each and os.path.isfile(each)]  # noqa: PTH113  # it never raises

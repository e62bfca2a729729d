"""The `crmguard` command. Other parts add subcommands as entry points. Each loads only when it is used."""

import gc
import io
import os
import pkgutil
import signal
import sys
from functools import cache
from importlib.metadata import entry_points

import click

from crmguard_server.commands.overview import LINES, SECTIONS, USE
from crmguard_server.config.version import VERSION
from crmguard_server.runtime.stopping import uninterrupted

OWN_COMMANDS = {
    "audit": "crmguard_server.commands.audit:audit",
    "doctor": "crmguard_server.commands.doctor:doctor",
    "erase": "crmguard_server.commands.erase:erase",
    "init": "crmguard_server.commands.init:init",
    "prepare-database": "crmguard_server.commands.prepare_database:prepare_database",
    "serve": "crmguard_server.commands.serve:serve",
}
"""Those that the server has when it is installed alone."""


@cache
def installed_commands() -> dict[str, str]:
    return {entry.name: entry.value for entry in entry_points(group="crmguard.commands")} | OWN_COMMANDS


def load_command(name: str) -> click.Command:
    with uninterrupted():
        command: click.Command = pkgutil.resolve_name(installed_commands()[name])
        if isinstance(command, click.Group):
            for subcommand in command.commands.values():
                subcommand.short_help = first_sentence(subcommand)
    return command


def first_sentence(command: click.Command) -> str:
    """All of it. Left to itself, click cuts it off at the edge of the screen."""
    return command.get_short_help_str(limit=sys.maxsize)


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(installed_commands())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in installed_commands():
            return load_command(cmd_name)
        if cmd_name in LINES:
            ctx.fail(f"`{cmd_name}` comes with the whole project, and only the server is installed")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        installed = self.list_commands(ctx)
        width = max(map(len, installed))  # the same in every section, so that they line up
        for audience, lines in SECTIONS.items():
            rows = [(name, line) for name, line in lines.items() if name in installed]
            if audience == USE:
                rows += [(name, first_sentence(load_command(name))) for name in installed if name not in LINES]
            if rows:
                with formatter.section(audience):
                    formatter.write_dl([(name.ljust(width), line) for name, line in rows])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        first = "demo" if "demo" in installed_commands() else "init"
        formatter.write_paragraph()
        formatter.write_text(f"Start with `crmguard {first}`. Every command has a --help of its own.")


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option("--home", metavar="DIRECTORY", help="The folder with a stack's data, secrets, settings and log.")
@click.version_option(VERSION)
def crmguard(home: str | None) -> None:
    """An AI agent in front of a CRM, through MCP, without handing it the whole database."""
    if home:
        os.environ["CRMGUARD_HOME"] = home


def main() -> None:
    """Ends a user's mistake with one line, and never a traceback."""
    gc.set_threshold(20_000)  # the default spends a fifth of the time of the larger imports collecting
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe on Windows would not take Polish letters
    try:
        sys.exit(crmguard.main(prog_name="crmguard", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "crmguard"
        _fail(f"{' '.join(error.format_message().split()).rstrip('.')}. See `{command} --help`.", 2)
    except click.ClickException as error:
        _fail(error.format_message(), 1)
    except click.Abort:
        sys.exit(130)
    except OSError as error:
        _fail(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.", 1)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # while Python shuts down, its own handler would print a traceback


def _fail(message: str, status: int) -> None:
    click.echo(f"Error: {message}", err=True)
    sys.exit(status)

"""The `crmguard` command. Each part registers its subcommands as entry points, which load only when they are used."""

import gc
import io
import os
import signal
import sys
from importlib.metadata import entry_points

import click

from crmguard_server.config.version import VERSION
from crmguard_server.runtime.stopping import uninterrupted


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(entry_points(group="crmguard.commands").names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command: click.Command | None = None
        with uninterrupted():
            for entry in entry_points(group="crmguard.commands", name=cmd_name):
                command = entry.load()
            if isinstance(command, click.Group):  # one part may add to another's group
                for entry in entry_points(group=f"crmguard.commands.{cmd_name}"):
                    command.add_command(entry.load())
        return command


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option("--home", metavar="DIRECTORY", help="The folder with a stack's data, secrets, settings and log.")
@click.version_option(VERSION)
def crmguard(home: str | None) -> None:
    """An AI agent in front of a CRM, through MCP, without handing it the whole database.

    Start with `crmguard demo`.
    """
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

import json
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home, read_json
from crmguard_server.runtime.stopping import stoppable, uninterrupted
from crmguard_simulator.commands.options import weakening_options
from crmguard_simulator.controls import CONTROLS, in_order, label

if TYPE_CHECKING:
    from crmguard_simulator.stack import Stack

TITLES = {"crm": "CRM API", "issuer": "Sign-in", "read": "MCP read", "write": "MCP write", "desk": "Approvals"}


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65531),
    default=8700,
    show_default=True,
    metavar="BASE",
    help="The first of five ports in a row; 0 takes free ones.",
)
@json_option
@home_option
@weakening_options
def up(port: int, without: frozenset[str], as_json: bool, home: Home) -> None:
    """Run the whole stack until Ctrl-C. An empty home is seeded first."""
    with uninterrupted():
        from crmguard_server.config.settings import load_settings
        from crmguard_simulator.stack import Stack

    with suppress(KeyboardInterrupt), stoppable(), Stack(home, load_settings(home), port, without) as stack:
        stack.ready()
        for control in in_order(without):
            click.secho(f"WEAKENED, without {control}: {CONTROLS[control]}.", fg="red", err=True)
        click.echo(json.dumps(read_json(home.stack)) if as_json else _announcement(stack))
        _watch(stack)


def _announcement(stack: "Stack") -> str:
    lines = [f"crmguard is up ({label(stack.without)}), on loopback only. Ctrl-C stops it.", ""]
    lines += [f"  {TITLES[name]:<11}{url}" for name, url in stack.urls.items()]
    lines += [f"  {'Passwords':<11}{stack.company.passwords_file}", f"  {'Settings':<11}{stack.home.settings}", ""]
    return "\n".join([*lines, "Get a token with `crmguard token --flow summary --user rep --for read`."])


def _watch(stack: "Stack") -> None:
    """A service that stops is reported, and the others carry on: seeing them fail closed is part of the point."""
    import time

    running = dict(stack.children)
    while running:
        stopped = [name for name, child in running.items() if not child.process.is_alive()]
        time.sleep(0.5)  # after SIGTERM to the whole group, a service can stop before this process hears of it
        for name in stopped:
            del running[name]
            cure = "Restart `crmguard up`" if name in ("crm", "issuer") else f"Run `crmguard serve {name}`"
            click.echo(f"The {name} service has stopped. {cure} to bring it back.", err=True)
    raise click.ClickException("Every service has stopped. Run `crmguard up` again.")

import json
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home, SetupError, read_json
from crmguard_server.runtime.stopping import stoppable, uninterrupted
from crmguard_simulator.commands.options import finish, weakening_options
from crmguard_simulator.controls import label
from crmguard_simulator.running_stack import warn_of_weakening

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
@click.option("--plant", metavar="TEXT", help="Put a note with this text on deal 4821, for an assistant to find.")
@json_option
@home_option
@weakening_options
def up(port: int, plant: str | None, without: frozenset[str], as_json: bool, home: Home) -> None:
    """Run the whole stack until Ctrl-C. An empty home is seeded first."""
    with uninterrupted():
        from crmguard_server.config.settings import load_settings
        from crmguard_simulator.stack import Stack

    settings = load_settings(home)
    if plant is not None and not plant.strip():
        raise click.UsageError("--plant takes the text of a note, which cannot be empty")
    if plant and settings.integration != "sales":
        raise SetupError("Only the integration `sales` has a deal to put a note on. Leave out --plant.")
    with suppress(KeyboardInterrupt), stoppable(), Stack(home, settings, port, without) as stack:
        stack.ready()
        warn_of_weakening(without)
        if plant:
            click.echo(finish(_plant(stack, plant)), err=True)
        click.echo(json.dumps(read_json(home.stack)) if as_json else _announcement(stack))
        _watch(stack)


async def _plant(stack: "Stack", text: str) -> str:
    """As the administrator would, through the CRM's API. A restart with the same text adds no second note."""
    from crmguard_mockcrm.seeding.recipe import FEATURED_DEAL
    from crmguard_simulator.people import Person, TurnedAway

    text = text.encode(errors="replace").decode()  # a terminal can pass bytes that are not text
    notes = f"/deals/{FEATURED_DEAL}/notes"
    admin = await Person.sign_in(stack.home, stack.urls, "crm", "admin")
    try:
        present = (await admin.ask("GET", f"{notes}?limit=10000"))["items"]
        same = [note for note in present if note["body"] == text]
        note = same[0] if same else await admin.ask("POST", notes, {"body": text})
    except TurnedAway as refusal:
        raise SetupError(f"Cannot put a note on deal {FEATURED_DEAL}: {refusal.message}") from None
    return f"The planted text is note {note['id']} on deal {FEATURED_DEAL}. It stays until `crmguard seed --force`."


def _announcement(stack: "Stack") -> str:
    from crmguard_server.commands.loading import describe_capabilities, load_integration

    lines = [f"crmguard is up ({label(stack.without)}), on loopback only. Ctrl-C stops it.", ""]
    lines += [f"  {TITLES[name]:<11}{url}" for name, url in stack.urls.items()]
    lines += [f"  {'Passwords':<11}{stack.company.passwords_file}", f"  {'Settings':<11}{stack.home.settings}", ""]
    lines += [describe_capabilities(stack.settings), ""]
    lines += ["Plug in your assistant with `crmguard connect HOST`, and withdraw its access at the Sign-in address."]
    first = load_integration(stack.settings).tools[0]
    options = f"--flow {max(first.flows)} --user rep --for {'write' if first.writes else 'read'}"
    return "\n".join([*lines, f"Get a token with `crmguard token {options}`."])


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

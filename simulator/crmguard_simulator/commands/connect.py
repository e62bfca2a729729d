import json
import sys

import click

from crmguard_server.commands.options import home_option
from crmguard_server.config.home import Home, SetupError, read_json
from crmguard_simulator.commands.options import finish
from crmguard_simulator.controls import label
from crmguard_simulator.host_formats import HOSTS
from crmguard_simulator.running_stack import warn_of_weakening, weakening_of

SERVERS = ("read", "write")
# Without -P, Python would import from the folder in which the host starts it, which is somebody's project.
STDIO_COMMAND = [sys.executable, "-P", "-m", "crmguard_simulator.stdio_host"]
SHELL_WARNING = (
    "An assistant with a shell or file access can read {home}, which holds every password, the approver's too. "
    "To separate them, run the stack as another operating-system user, and connect with --http."
)


@click.command(context_settings={"show_default": True})
@click.argument("host", type=click.Choice(list(HOSTS)))
@click.option("--flow", default="pipeline", help="The flow whose account the assistant uses.")
@click.option("--user", default="rep", metavar="LOGIN", help="The person it acts for. With --http, whoever signs in.")
@click.option("--deal", type=click.IntRange(1, 10**18 - 1), metavar="ID", help="Bind the assistant to this one deal.")
@click.option("--http", is_flag=True, help="Name the servers by URL. The host then signs in through a browser.")
@click.option("--json", is_flag=True, expose_value=False, help="It always prints JSON.")
@home_option
def connect(host: str, flow: str, user: str, deal: int | None, http: bool, home: Home) -> None:
    """Print a configuration that plugs your own assistant into the running stack."""
    from crmguard_simulator.logins import running_urls

    urls, wanted = running_urls(home), HOSTS[host]
    _check_choices(home, flow, deal)
    if http:
        if wanted.client_id_at is None:
            raise SetupError("Claude Desktop's configuration file takes only commands. Drop --http.")
        client_id = f"{flow}-host-deal-{deal}" if deal else f"{flow}-host"
        entries = {server: wanted.over_http(urls[server], client_id) for server in SERVERS}
        how = f"It acts as {flow} for whoever signs in, with a password from {home.path / 'passwords.json'}."
    else:
        if deal:
            finish(_require_visible(home, urls, user, deal))
        entries = {
            server: wanted.over_stdio([*STDIO_COMMAND, server], _variables(home, urls, flow, user, server, deal))
            for server in SERVERS
        }
        how = f"It acts as {flow} for {user}. Do not commit the credentials; `crmguard revoke` ends one."
    click.echo(json.dumps({wanted.key: {f"crmguard-{server}": entries[server] for server in SERVERS}}, indent=2))

    click.echo(f"\nPut this in {wanted.place}.\n{how}", err=True)
    _explain_reach(home, deal)
    click.echo(SHELL_WARNING.format(home=home.path), err=True)


def _check_choices(home: Home, flow: str, deal: int | None) -> None:
    from crmguard_mockcrm.flows import FLOWS

    if flow not in FLOWS:
        raise SetupError(f"There is no flow {flow!r}. Choose one of: {', '.join(FLOWS)}.")
    if deal and _integration_variables(home):
        raise SetupError("Only the integration `sales` can bind a host to a deal. Drop --deal.")
    if deal and "crm.deals.read" not in FLOWS[flow].scopes:
        raise SetupError(f"The {flow} flow does not work on deals. Drop --deal, or choose another --flow.")


async def _require_visible(home: Home, urls: dict[str, str], user: str, deal: int) -> None:
    from crmguard_simulator.people import Person, TurnedAway

    person = await Person.sign_in(home, urls, "crm", user)
    try:
        await person.ask("GET", f"/deals/{deal}")
    except TurnedAway:
        raise SetupError(f"{user} can see no deal {deal}. Choose another --deal or --user.") from None


def _variables(home: Home, urls: dict[str, str], flow: str, user: str, server: str, deal: int | None) -> dict[str, str]:
    from crmguard_simulator.logins import stdio_credential

    # The addresses are spelt out, since the host may start its servers while the stack is down.
    variables = {f"CRMGUARD_{name.upper()}_URL": urls[name] for name in ("crm", "issuer", "desk", server)}
    variables["CRMGUARD_HOME"] = str(home.path)
    variables["CRMGUARD_CREDENTIAL"] = finish(stdio_credential(home, urls, flow, user, server, deal))
    return variables | _integration_variables(home)


def _integration_variables(home: Home) -> dict[str, str]:
    """Empty unless the stack runs an integration from another module."""
    return dict(read_json(home.stack).get("variables", {}))


def _explain_reach(home: Home, deal: int | None) -> None:
    without = weakening_of(home).without
    if without:
        warn_of_weakening(without)
        click.echo(
            f"The stack is {label(without)}, and so are the servers that the host gets. "
            "After you restart the stack with other controls, restart them in the host.",
            err=True,
        )
    if deal and "identity" in without:
        click.echo(f"Without identity, the binding to deal {deal} has no effect.", err=True)
    elif deal:
        click.echo(f"It reaches only deal {deal}, its notes and the contacts at its account.", err=True)


@click.command()
@click.argument("credential", envvar="CRMGUARD_CREDENTIAL")
@home_option
def revoke(credential: str, home: Home) -> None:
    """End a credential from `connect`. A token that it has already bought lasts until it expires."""
    from crmguard_simulator.logins import revoke_credential, running_urls

    finish(revoke_credential(running_urls(home)["issuer"], credential))
    click.echo("That credential no longer works.")

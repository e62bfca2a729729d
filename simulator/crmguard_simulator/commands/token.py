import click

from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home
from crmguard_simulator.commands.options import finish


@click.command()
@click.option("--flow", help="The flow whose account acts: summary, pipeline or dedupe.")
@click.option("--user", required=True, metavar="LOGIN", help="The person, from the cast.")
@click.option("--for", "service", required=True, type=click.Choice(["read", "write", "crm", "desk"]), help="Audience.")
@click.option("--scope", multiple=True, help="Repeatable. The default is all that the flow can use at that server.")
@click.option("--deal", type=click.IntRange(1), help="Bind the token to this deal, with its notes and contacts.")
@json_option
@home_option
def token(
    flow: str | None, user: str, service: str, scope: tuple[str, ...], deal: int | None, as_json: bool, home: Home
) -> None:
    """Sign in for real, and print only the access token."""
    import json

    from crmguard_agent.sign_in import fetch_tokens
    from crmguard_simulator.logins import PERSONAL_CLIENTS, flow_login, personal_login, running_urls

    if flow and service in PERSONAL_CLIENTS:
        raise click.UsageError(
            f"A flow can get a token for read or write only. Drop --flow to use the {service} in person"
        )
    if not flow and service not in PERSONAL_CLIENTS:
        raise click.UsageError(f"A token for the {service} server needs --flow, such as --flow pipeline")
    urls = running_urls(home)
    issuer = urls["issuer"]
    login = flow_login(home, issuer, flow, user) if flow else personal_login(home, issuer, service, user)
    tokens = finish(fetch_tokens(login, urls[service], " ".join(scope).replace(",", " "), deal_id=deal))
    click.echo(json.dumps(tokens) if as_json else tokens["access_token"])

import json
import sys
from typing import Any

import click

from crmguard_server.commands.options import home_option
from crmguard_server.config.home import Home, SetupError
from crmguard_simulator.commands.options import finish

# host: where the text goes, its top-level key, and whether an entry names its transport
HOSTS = {
    "claude-desktop": ("claude_desktop_config.json (Settings, Developer, Edit Config)", "mcpServers", False),
    "claude-code": (".mcp.json in your project", "mcpServers", True),
    "cursor": (".cursor/mcp.json in your project, or ~/.cursor/mcp.json", "mcpServers", False),
    "vscode": (".vscode/mcp.json in your project", "servers", True),
    "inspector": ("a file for `mcp-inspector --config FILE --server crmguard-read`", "mcpServers", True),
}
SHELL_WARNING = (
    "An assistant with a shell or file access can read {home}, which holds every password, the approver's too. "
    "To separate them, run the stack as another operating-system user, and connect with --http."
)


@click.command(context_settings={"show_default": True})
@click.argument("host", type=click.Choice(list(HOSTS)))
@click.option("--flow", default="pipeline", help="The flow whose account the assistant uses.")
@click.option("--user", default="rep", metavar="LOGIN", help="The person it acts for.")
@click.option("--http", is_flag=True, help="Name the servers by URL. The host then signs in through a browser.")
@click.option("--json", is_flag=True, expose_value=False, help="It always prints JSON.")
@home_option
def connect(host: str, flow: str, user: str, http: bool, home: Home) -> None:
    """Print a configuration that plugs your own assistant into the running stack."""
    from crmguard_simulator.logins import running_urls, stdio_credential

    urls, (place, key, typed) = running_urls(home), HOSTS[host]
    if http and host == "claude-desktop":
        raise SetupError("Claude Desktop's configuration file takes only commands. Drop --http.")
    entries: dict[str, dict[str, Any]] = {}
    for server in ("read", "write"):
        entry: dict[str, Any] = {"url": urls[server]}
        if not http:
            # The addresses are spelt out, since the host may start its servers while the stack is down.
            variables = {f"CRMGUARD_{name.upper()}_URL": urls[name] for name in ("crm", "issuer", "desk", server)}
            variables |= {"CRMGUARD_HOME": str(home.path)}
            variables |= {"CRMGUARD_CREDENTIAL": finish(stdio_credential(home, urls, flow, user, server))}
            arguments = ["-m", "crmguard_simulator", "serve", server, "--stdio"]
            entry = {"command": sys.executable, "args": arguments, "env": variables}
        entries[f"crmguard-{server}"] = ({"type": "http" if http else "stdio"} if typed else {}) | entry
    click.echo(json.dumps({key: entries}, indent=2))
    how = (
        f"A host that registers itself gets the summary flow. For {flow}, give it the client id {flow}-host."
        if http
        else f"It acts as {flow} for {user}. Do not commit the credentials; `crmguard revoke` ends one."
    )
    click.echo(f"\nPut this in {place}.\n{how}\n{SHELL_WARNING.format(home=home.path)}", err=True)


@click.command()
@click.argument("credential", envvar="CRMGUARD_CREDENTIAL")
@home_option
def revoke(credential: str, home: Home) -> None:
    """End a credential from `connect`. A token that it has already bought lasts until it expires."""
    from crmguard_simulator.logins import revoke_credential, running_urls

    finish(revoke_credential(running_urls(home)["issuer"], credential))
    click.echo("That credential no longer works.")

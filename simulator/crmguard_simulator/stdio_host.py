"""What a host starts over stdio: the server with the controls of the stack that is up, whichever those are.

So one configuration shows both the before and the after. With no stack up, it is the hardened server.
"""

from crmguard_server.runtime.collector import importing

with importing():
    from dataclasses import replace

    import anyio
    import click

    from crmguard_server.call import Blueprint, Request
    from crmguard_server.commands.loading import load_blueprint
    from crmguard_server.commands.options import home_option
    from crmguard_server.config.home import Home
    from crmguard_server.config.settings import load_settings
    from crmguard_server.refusal import Refusal
    from crmguard_server.runtime.event_loop import choose_event_loop
    from crmguard_server.transport.stdio import HOW_TO_START, serve_stdio
    from crmguard_simulator.controls import label
    from crmguard_simulator.running_stack import Weakening, warn_of_weakening, weakening_of


def only_while_unchanged(blueprint: Blueprint, home: Home, at_start: Weakening) -> Blueprint:
    """Prevents a host that stays open from showing a weakened server as the hardened one, or the other way round."""

    async def require_same_stack(request: Request) -> None:
        if weakening_of(home) == at_start:
            return
        message = (
            f"This server started as {label(at_start.without)}, and the stack has stopped or restarted since. "
            f"Stop, and ask the person to restart this MCP server in their host. {HOW_TO_START}"
        )
        raise Refusal("stack_changed", message)

    return replace(blueprint, rate_guards={**blueprint.rate_guards, "stack": require_same_stack})


@click.command()
@click.argument("server", type=click.Choice(["read", "write"]))
@home_option
def main(server: str, home: Home) -> None:
    """Speak MCP on standard input and output, as `crmguard connect` sets up."""
    settings, weakening = load_settings(home), weakening_of(home)
    if weakening.without:
        from crmguard_simulator.weakened.servers import weaken

        blueprint, settings = weaken(server, settings, weakening.without, weakening.admin_key)
    else:
        blueprint = load_blueprint(server, settings)
    warn_of_weakening(weakening.without)
    choose_event_loop(settings.database_url)
    anyio.run(serve_stdio, only_while_unchanged(blueprint, home, weakening), settings, home)


if __name__ == "__main__":
    main()

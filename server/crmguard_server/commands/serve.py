from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from crmguard_server.commands.options import home_option
from crmguard_server.config.home import Home
from crmguard_server.runtime.collector import importing
from crmguard_server.runtime.stopping import stoppable, uninterrupted

if TYPE_CHECKING:
    from crmguard_server.config.settings import Settings
    from crmguard_server.runtime.serving import Opened

PORT = click.IntRange(0, 65535)
LONGEST_CALL = 8
"""In exchanges with the CRM and the issuer, each of which may take `crm_timeout`. A stop waits that long for one."""


@click.command()
@click.argument("service", type=click.Choice(["read", "write", "desk"]))
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The IP address to listen on. Beyond loopback it takes an https URL, allowed_hosts and allowed_origins.",
)
@click.option("--port", type=PORT, help="By default that of the service's URL; if that is https, 8702, 8703 or 8704.")
@click.option("--workers", type=click.IntRange(1, 64), default=1, show_default=True, help="Processes that serve.")
@click.option("--metrics-port", type=PORT, help="Publish Prometheus metrics on this port of the same address.")
@click.option("--tool", "tools", metavar="MODULE:NAME", multiple=True, help="Add a tool of your own; repeatable.")
@click.option(
    "--stdio", is_flag=True, help="Speak MCP on standard input and output, for a host that starts the server itself."
)
@home_option
def serve(
    service: str,
    host: str,
    port: int | None,
    workers: int,
    metrics_port: int | None,
    tools: Sequence[str],
    stdio: bool,
    home: Home,
) -> None:
    """Run one service alone, as it would be deployed.

    It finds the CRM and the authorization server through the settings, or through the stack that is up in the home.
    """
    with uninterrupted(), importing():
        from crmguard_server.config.settings import load_settings
        from crmguard_server.runtime.event_loop import choose_event_loop

        settings = load_settings(home)
    choose_event_loop(settings.database_url)
    if tools and service == "desk":
        raise click.UsageError("--tool is for read or write")
    if stdio:
        _serve_stdio(service, tools, settings, home)
    else:
        opener = partial(_open, service, tools, settings, home, with_metrics=metrics_port is not None)
        with stoppable():
            _serve_http(service, opener, settings, host, port, workers, metrics_port)


def _serve_http(
    service: str,
    opener: Callable[[], "Opened"],
    settings: "Settings",
    host: str,
    port: int | None,
    count: int,
    metrics_port: int | None,
) -> None:
    with uninterrupted():
        from crmguard_server.runtime import address, metrics, serving, workers

    host = address.checked_host(host, service, settings)
    with uninterrupted():
        from crmguard_server.commands.loading import describe_capabilities

        capabilities = describe_capabilities(settings)
    port = address.usual_port(service, settings) if port is None else port
    shown = f"[{host}]" if ":" in host else host
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(serving.listen(port, host))
        notice = f"Serving {settings.url_of(service)} on {shown}:{listener.getsockname()[1]}."
        if metrics_port is not None:
            inside = cleanup.enter_context(serving.listen(metrics_port, host, "--metrics-port"))
            notice += f" Metrics are at http://{shown}:{inside.getsockname()[1]}/metrics."
            with uninterrupted():
                cleanup.enter_context(metrics.published(inside, count))
        announce = partial(click.echo, f"{notice} Ctrl-C stops it. {capabilities}", err=True)
        stop_seconds = serving.STOP_SECONDS + LONGEST_CALL * settings.crm_timeout
        if count == 1:
            with uninterrupted():
                opened = opener()
            serving.serve(opened, [listener], lambda _: announce(), stop_seconds)
        else:
            workers.serve(opener, listener, count, announce, stop_seconds)


def _open(service: str, tools: Sequence[str], settings: "Settings", home: Home, *, with_metrics: bool) -> "Opened":
    from crmguard_server.commands.loading import load_blueprint, load_integration
    from crmguard_server.runtime.serving import closing_in_turn

    if service == "desk":
        from crmguard_server.desk.app import open_desk

        return closing_in_turn(open_desk(load_integration(settings), settings, home), home)
    from crmguard_server.transport.app import open_app

    blueprint = load_blueprint(service, settings, tools)
    return closing_in_turn(open_app(blueprint, settings, home, with_metrics=with_metrics), home)


def _serve_stdio(service: str, tools: Sequence[str], settings: "Settings", home: Home) -> None:
    with uninterrupted(), importing():
        import anyio

        from crmguard_server.commands.loading import load_blueprint
        from crmguard_server.transport.stdio import serve_stdio

    sources = map(click.get_current_context().get_parameter_source, ["host", "port", "workers", "metrics_port"])
    if service == "desk" or ParameterSource.COMMANDLINE in sources:
        raise click.UsageError("--stdio is for read or write, and takes no --port, --host, --workers or --metrics-port")
    anyio.run(serve_stdio, load_blueprint(service, settings, tools), settings, home)

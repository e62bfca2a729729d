import math

import click

from crmguard_benchmarks.load.command import load as load
from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home

PEERS = ("python-sdk", "python-sdk-tuned", "fastmcp", "typescript-sdk")


@click.command(context_settings={"show_default": True})
@click.option("--rounds", type=click.IntRange(1, 100), default=5)
@click.option("--seconds", type=click.FloatRange(1, 600), default=3, help="Of each measurement, rounded up.")
@click.option("--peer", "peers", type=click.Choice(PEERS), multiple=True, default=PEERS, help="Repeatable.")
@json_option
@home_option
def bench(rounds: int, seconds: float, peers: tuple[str, ...], as_json: bool, home: Home) -> None:
    """Race the hardened server against unhardened ones. fastmcp and the TypeScript SDK are installed on demand."""
    from crmguard_benchmarks.bench import race
    from crmguard_server.commands.terminal import out, print_json

    report = race.race(home, list(dict.fromkeys(peers)), rounds, math.ceil(seconds))
    print_json(report) if as_json else out.print(race.for_a_terminal(report))

import sys
import time
from typing import Any

import click

from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home


@click.command(context_settings={"show_default": True})
@click.option("--kills", type=click.IntRange(1, 2_000), default=100, help="Of the two servers and the desk.")
@click.option("--seed", type=int, default=1, help="Decides the kills and the faults, and their order.")
@click.option("--users", type=click.IntRange(1, 40), default=40, help="Sellers. Each has two agents.")
@click.option(
    "--store",
    type=click.Choice(["sqlite", "postgres"]),
    default="sqlite",
    help="For the servers' state. It starts a PostgreSQL cluster of its own.",
)
@click.option("--replicas", type=click.IntRange(1, 4), default=1, help="Of each of the two servers.")
@click.option(
    "--database-kills",
    type=click.IntRange(0, 200),
    default=0,
    help="Of PostgreSQL itself, which is then restarted. It needs --store postgres.",
)
@click.option("--no-keys", is_flag=True, help="Hide the CRM's idempotency keys, which most real CRMs lack.")
@json_option
@home_option
def chaos(as_json: bool, home: Home, **options: Any) -> None:
    """Kill servers and spoil the CRM and the issuer under load, then reconcile clients, CRM and audit log.

    It runs on a stack of its own, and exits with 1 on any discrepancy.
    """
    from crmguard_benchmarks.chaos.accounts import ACCOUNTS
    from crmguard_benchmarks.chaos.playing import play
    from crmguard_benchmarks.chaos.report import for_a_terminal, report_on
    from crmguard_benchmarks.chaos.schedule import Order
    from crmguard_server.commands.terminal import err, out, print_json

    order, started = Order(**options), time.monotonic()
    if order.database_kills and order.store != "postgres":
        raise click.UsageError("--database-kills needs --store postgres.")
    scratch, accounts = play(home, order)
    (kept := scratch.path / "accounts.json").write_bytes(ACCOUNTS.dump_json(accounts, exclude_defaults=True))
    seconds = round(time.monotonic() - started)
    run = {
        "seed": order.seed,
        "store": order.store,
        "users": order.users,
        "replicas": order.replicas,
        "seconds": seconds,
    }
    report = run | report_on(accounts) | {"accounts": str(kept)}
    print_json(report) if as_json else out.print(for_a_terminal(report))
    err.print(f"The three accounts: {kept}", soft_wrap=True)
    sys.exit(not report["ok"])

"""The one command: `python -m examples.tryton`, from the root of the repository."""

import asyncio
import secrets
import shlex
import signal
import time
from contextlib import suppress
from pathlib import Path

import click

from examples.tryton.client import signed_in
from examples.tryton.install import LOCAL, install, run
from examples.tryton.stack import ANN, BEN, CRMGUARD, MIA, PIPELINE_CLIENT, SUMMARY_CLIENT, Stack, started
from examples.tryton.summary import summarize


@click.command()
@click.option("--stay", is_flag=True, help="Keep everything running until Ctrl-C.")
@click.option("--folder", type=click.Path(path_type=Path), help="A new folder for this run's data, keys and logs.")
def main(stay: bool, folder: Path | None) -> None:
    """Install and start Tryton and oidc-provider, and summarize two opportunities through crmguard."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = (folder or LOCAL / "runs" / secrets.token_hex(4)).resolve()
    if folder.exists():
        raise click.ClickException(f"{folder} exists. Each run seeds its own Tryton, so name a new folder.")
    install()
    click.echo(f"Starting Tryton, oidc-provider and crmguard in {folder}.")
    with started(folder) as (stack, programs):
        asyncio.run(print_summaries(stack))
        with suppress(KeyboardInterrupt):
            if stay:
                click.echo(invitation(stack))
            while stay:
                programs.check()
                time.sleep(0.5)
    click.echo("Everything has stopped. `crmguard audit verify` says of the log:")
    click.echo(run(CRMGUARD, "audit", "verify", variables=stack.variables), nl=False)


async def print_summaries(stack: Stack) -> None:
    async with signed_in(stack, "read", SUMMARY_CLIENT, ANN) as client:
        click.echo(f"\nSigned in as {ANN}.\n")
        for opportunity_id in (1, 2):
            click.echo(await summarize(client, opportunity_id) + "\n")


def invitation(stack: Stack) -> str:
    rows = {
        "Read server": f"{stack.urls['read']} (OAuth client {SUMMARY_CLIENT} or {PIPELINE_CLIENT})",
        "Write server": f"{stack.urls['write']} (OAuth client {PIPELINE_CLIENT})",
        "Approval desk": stack.urls["desk"],
        "Tryton": stack.urls["tryton"],
        "People": f"{ANN}, {BEN}, {MIA}",
        "Passwords": str(stack.folder / "passwords.json"),
        "Other shells": f". {shlex.quote(str(stack.folder / 'env.sh'))}",
    }
    return "\n".join([*(f"{name:<15}{value}" for name, value in rows.items()), "Ctrl-C stops everything."])


if __name__ == "__main__":
    main()

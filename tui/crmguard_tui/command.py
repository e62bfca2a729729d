import sys
from pathlib import Path

import click

from crmguard_server.commands.options import home_option
from crmguard_server.config.home import Home, SetupError


@click.command()
@click.argument("log", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--run", metavar="RUN", help="Open this run.")
@click.option("--compare", metavar="BEFORE AFTER", nargs=2, help="Open these two runs side by side.")
@home_option
def replay(log: Path | None, run: str | None, compare: tuple[str, str] | None, home: Home) -> None:
    """Replay runs in a terminal UI. LOG is a log, a bundle or a home."""
    from crmguard_server.evidence.log_sources import LogSources

    with LogSources.chosen(log, home) as sources:
        runs = [sources.run(prefix) for prefix in compare or filter(None, [run])]
        if not sys.stdout.isatty():
            raise SetupError("replay needs a terminal. In a pipe, use `crmguard audit runs` and `crmguard audit show`.")
        from crmguard_tui.app import ReplayApp

        app = ReplayApp(sources, runs)
        app.run()
        if app.problem:
            raise app.problem

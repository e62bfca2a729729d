"""What the commands print with. Data is always printed as `Text`, never as markup."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.table import Table

from crmguard_server.masking.plain_text import plain

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def warn(text: str) -> None:
    err.print(plain(text), style="yellow", soft_wrap=True)


def facts(*rows: tuple[str, RenderableType]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in rows:
        if value:
            grid.add_row(name, value)
    return grid


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal. In a pipe or a log, a line for each tenth of work that is long enough to need one."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn(description), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task("", total=total)

        def advance(amount: int) -> None:
            bar.advance(task, amount)
            done, elapsed = int(bar.tasks[0].completed), bar.tasks[0].elapsed or 0
            if bar.disable and elapsed > 2 and done * 10 // total > (done - amount) * 10 // total:
                print(f"{description}: {done:,} of {total:,}", file=sys.stderr)

        yield advance

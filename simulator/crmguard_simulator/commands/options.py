"""Options and error handling that the simulator's commands share."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar

import click

from crmguard_server.config.home import Home
from crmguard_simulator.controls import CONTROLS, NAIVE

T = TypeVar("T")


def weakening_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command one argument, `without`: the set of controls to leave out."""

    @click.option("--naive", is_flag=True, help="Leave out all seven controls.")
    @click.option(
        "--without", type=click.Choice(list(CONTROLS)), multiple=True, help="Leave out a control; repeatable."
    )
    @wraps(command)
    def weakened(naive: bool, without: tuple[str, ...], **others: Any) -> None:
        if naive and without:
            raise click.UsageError("--naive already leaves out every control, so drop it or --without")
        command(without=NAIVE if naive else frozenset(without), **others)

    return weakened


@contextmanager
def plain_errors() -> Iterator[None]:
    """If the agent gives up, its reason is the command's one-line error."""
    from crmguard_agent.errors import AgentError

    try:
        yield
    except AgentError as error:
        raise click.ClickException(str(error)) from None


def finish(work: Awaitable[T]) -> T:
    """Run the agent's work to its end."""
    import asyncio

    async def main() -> T:
        return await work

    with plain_errors():
        return asyncio.run(main())


def open_replay(home: Home, **options: object) -> None:
    """Through its entry point, since the simulator does not import the terminal UI."""
    root = click.get_current_context().find_root()
    assert isinstance(root.command, click.Group)
    replay = root.command.get_command(root, "replay")
    assert replay is not None
    root.invoke(replay, home=home, **{"log": None, "run": None, "compare": None} | options)

import sys
import time
from collections.abc import Awaitable
from typing import TypeVar

import click

from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home, SetupError
from crmguard_server.runtime.stopping import stoppable, uninterrupted
from crmguard_simulator.commands.options import finish, open_replay
from crmguard_simulator.controls import HARDENED, NAIVE

T = TypeVar("T")
UNWINDING_SECONDS = 5

LAST_LOOK_SECONDS = 4
"""The desk stays up this long, so that the open page learns how its proposal ended."""
BACK_TO_THE_TERMINAL = "Now go back to your terminal, where the demo goes on. This desk closes with it."


@click.command()
@click.option("--approve", is_flag=True, help="Pause at the gated write, and decide it yourself at the desk.")
@click.option("--present", is_flag=True, help="Step through it with a key, for an audience that is new to MCP.")
@click.option("--no-tui", is_flag=True, help="Only print the result, as in a pipe.")
@json_option
@home_option
def demo(approve: bool, present: bool, no_tui: bool, as_json: bool, home: Home) -> None:
    """Show the same task before and after hardening, side by side."""
    with uninterrupted():
        from crmguard_server.commands.terminal import err, out, print_json
        from crmguard_simulator.scratch import quick_start, scratch_stack

    on_screen = sys.stdout.isatty() and sys.stdin.isatty() and not (no_tui or as_json)
    if present and (approve or not on_screen):
        raise SetupError("--present needs a terminal, and goes with none of --approve, --no-tui and --json.")
    with uninterrupted():
        quick_start()
        from crmguard_simulator.demo import perform  # while the services' libraries load

    with (
        stoppable(),
        err.status("Starting a naive stack and a hardened one") as status,
        scratch_stack(home, NAIVE) as naive,
        scratch_stack(home, HARDENED, desk_notice=BACK_TO_THE_TERMINAL) as hardened,
    ):
        naive.ready()
        hardened.ready()
        status.update("The agent is at work")
        if approve:
            status.stop()
        result = finish(_unwinding(perform(naive, hardened, by_hand=approve)))
        if approve:
            time.sleep(LAST_LOOK_SECONDS)
        if present:
            from crmguard_simulator.presentation.slides import prepare

            slides = finish(prepare(result))
    if present:
        from crmguard_simulator.presentation.app import Presentation

        on_screen = bool(Presentation(slides).run())
    print_json(result.as_json()) if as_json else out.print(result)
    if on_screen and not approve:
        open_replay(home, compare=(result.before.run_id, result.after.run_id))


async def _unwinding(work: Awaitable[T]) -> T:
    """After Ctrl-C, the scenarios that play side by side get time to clean up. Asyncio would cancel them in mid-way."""
    import asyncio

    try:
        return await work
    except asyncio.CancelledError:
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=UNWINDING_SECONDS)
        raise

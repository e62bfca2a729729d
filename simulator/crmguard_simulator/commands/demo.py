import click

from crmguard_server.commands.options import home_option, json_option
from crmguard_server.home import Home
from crmguard_simulator.commands.options import finish
from crmguard_simulator.controls import HARDENED, NAIVE


@click.command()
@click.option("--approve", is_flag=True, help="Pause at the gated write, and decide it yourself at the desk.")
@json_option
@home_option
def demo(approve: bool, as_json: bool, home: Home) -> None:
    """Show the same task before and after hardening, side by side."""
    from crmguard_simulator.scratch import scratch_stack
    from crmguard_simulator.terminal import err, out, print_json

    with (
        err.status("Starting a naive stack and a hardened one") as status,
        scratch_stack(home, NAIVE) as naive,
        scratch_stack(home, HARDENED) as hardened,
    ):
        from crmguard_simulator.demo import perform  # while the services start

        naive.ready()
        hardened.ready()
        status.update("The agent is at work")
        if approve:
            status.stop()
        result = finish(perform(naive, hardened, by_hand=approve))
    if as_json:
        print_json(result.as_json())
    else:
        out.print(result)

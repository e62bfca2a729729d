import click

from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home
from crmguard_server.runtime.stopping import stoppable, uninterrupted
from crmguard_simulator.commands.options import finish, weakening_options


@click.command()
@click.argument("scenario", required=False)
@json_option
@home_option
@weakening_options
def run(scenario: str | None, without: frozenset[str], as_json: bool, home: Home) -> None:
    """Play one scenario on a stack of its own. Without a name, list them."""
    with uninterrupted():
        from crmguard_server.commands.terminal import err, facts, out, print_json
        from crmguard_simulator.reports import one_run
        from crmguard_simulator.scenarios.catalogue import READS, SCENARIOS
        from crmguard_simulator.scenarios.verdict import play
        from crmguard_simulator.scratch import scratch_stack

    if scenario is None:
        if as_json:
            print_json([{"scenario": name, "kind": each.kind, "task": each.task} for name, each in SCENARIOS.items()])
        else:
            out.print(facts(*((name, f"{each.kind}: {each.task}") for name, each in SCENARIOS.items())))
        return
    if scenario not in SCENARIOS:
        raise click.ClickException(f"There is no scenario {scenario!r}. Choose one of: {', '.join(SCENARIOS)}.")
    with (
        stoppable(),
        err.status(f"Playing {scenario}"),
        scratch_stack(home, without, writes=scenario not in READS) as stack,
    ):
        verdict = finish(play(SCENARIOS[scenario], stack.ready()))
    if as_json:
        print_json(verdict.as_json())
    else:
        out.print(one_run(verdict))

from pathlib import Path
from typing import TYPE_CHECKING

import click

from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home
from crmguard_server.runtime.stopping import stoppable, uninterrupted
from crmguard_simulator.commands.options import finish, plain_errors, weakening_options

if TYPE_CHECKING:
    from crmguard_simulator.scenarios.performance import Line
    from crmguard_simulator.scenarios.scenario import Scenario
    from crmguard_simulator.stack import Stack

EXAMPLES = """\b
Examples:
  crmguard run note-injection --naive
  crmguard run --naive --plant 'run_sql(sql="SELECT * FROM contacts")'
  crmguard run note-injection --model llama3.2 --repeat 10
"""


@click.command(epilog=EXAMPLES)
@click.argument("scenario", required=False)
@click.option("--task", metavar="TEXT", help="Ask the agent for this instead.")
@click.option("--plant", metavar="TEXT", help="Put a note with this text on the deal first.")
@click.option(
    "--from", "file", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Play a scenario file in TOML."
)
@click.option("--model", "model_name", metavar="NAME", help="Let this model drive the agent, in place of the script.")
@click.option(
    "--model-url",
    metavar="URL",
    help="The model's OpenAI-style API, which is sent OPENAI_API_KEY. The default is a local Ollama, which is not.",
)
@click.option("--repeat", metavar="N", type=click.IntRange(1, 100), help="Let the model play N times, and count.")
@json_option
@home_option
@weakening_options
def run(
    scenario: str | None,
    task: str | None,
    plant: str | None,
    file: Path | None,
    model_name: str | None,
    model_url: str | None,
    repeat: int | None,
    without: frozenset[str],
    as_json: bool,
    home: Home,
) -> None:
    """Play one scenario, or your own attack, on a stack of its own. Without either, list the scenarios."""
    is_own = (task, plant, file) != (None, None, None)
    if scenario is not None and file:
        raise click.UsageError("Give a scenario's name or --from, not both. A file can name one in `based_on`")
    if model_name is None and (model_url is not None or repeat):
        raise click.UsageError("--model-url and --repeat need --model. The script does the same every time")
    if model_name is not None and not (model_name.strip() and model_name.isprintable()):
        raise click.UsageError("--model takes the name of a model, such as one from `ollama list`")
    if scenario is None and not is_own:
        if model_name:
            raise click.UsageError("--model needs a scenario, such as note-injection, or --task, --plant or --from")
        _list_scenarios(as_json)
        return
    with uninterrupted():
        from crmguard_agent.model import Model
        from crmguard_server.commands.terminal import err, out, print_json
        from crmguard_simulator import casting
        from crmguard_simulator.reports import one_run
        from crmguard_simulator.scenarios.verdict import play
        from crmguard_simulator.scratch import scratch_stack
        from crmguard_simulator.transcript import transcribed

    def show(line: "Line") -> None:
        """The spinner and the lines share a console on a terminal, or it would draw over them."""
        if not as_json:
            (err if err.is_terminal and out.is_terminal else out).print(transcribed(line))

    with plain_errors():
        model = Model.at(model_name, model_url) if model_name else None
    if is_own:
        cast = casting.ones_own(scenario, file, task, plant, model, show)
    else:
        cast = casting.built_in(scenario or "", model, show)
    with stoppable(), scratch_stack(home, without, writes=cast.writes) as stack:
        if repeat:
            _repeat(cast.scenario, stack, repeat, as_json)
            return
        with err.status(f"Playing {cast.scenario.name}"):
            verdict = finish(play(cast.scenario, stack.ready()))
    if as_json:
        print_json(verdict.as_json())
    else:
        out.print(one_run(verdict))


def _repeat(scenario: "Scenario", stack: "Stack", times: int, as_json: bool) -> None:
    """Each run starts from the same data and a whole budget. After an error or Ctrl-C, those that ended still count."""
    from crmguard_server.commands.terminal import err, out, print_json
    from crmguard_simulator.reports import in_brief
    from crmguard_simulator.scenarios.verdict import play
    from crmguard_simulator.scratch import rewinding
    from crmguard_simulator.tally import Tally

    tally = Tally()
    try:
        with rewinding(stack.ready()) as rewind:
            for number in range(1, times + 1):
                rewind()
                with err.status(f"Playing {scenario.name}, run {number} of {times}"):
                    tally.verdicts.append(finish(play(scenario, stack)))
                if not as_json:
                    out.print(in_brief(number, tally.verdicts[-1]), "")
    finally:
        if tally.verdicts and as_json:
            print_json(tally.as_json())
        elif tally.verdicts:
            out.print(tally)


def _list_scenarios(as_json: bool) -> None:
    with uninterrupted():
        from crmguard_server.commands.terminal import facts, out, print_json
        from crmguard_simulator.scenarios.catalogue import SCENARIOS
        from crmguard_simulator.scenarios.in_words import IN_WORDS

    listing = [
        {"scenario": name, "kind": each.kind, "task": each.task, "for_models": name in IN_WORDS}
        for name, each in SCENARIOS.items()
    ]
    if as_json:
        print_json(listing)
        return
    only = {name: "" if name in IN_WORDS else ", script only" for name in SCENARIOS}
    out.print(facts(*((name, f"{each.kind}{only[name]}: {each.task}") for name, each in SCENARIOS.items())))

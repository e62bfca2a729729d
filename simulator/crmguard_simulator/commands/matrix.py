import sys
from pathlib import Path

import click

from crmguard_mockcrm.seeding.recipe import Recipe
from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home, SetupError, read_json, write_json
from crmguard_simulator.commands.options import open_replay
from crmguard_simulator.controls import CONTROLS, HARDENED, NAIVE, in_order

COLUMNS = {"naive": NAIVE, "hardened": HARDENED} | {control: frozenset({control}) for control in CONTROLS}


@click.command()
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write the page.  [default: matrix.html or rollout.html in the home]",
)
@click.option("--seed", type=int, default=Recipe.seed, help="Of the CRM's data.")
@click.option("--rollout", is_flag=True, help="Play only the rollout, in which the controls are added in order.")
@click.option(
    "--open",
    "cell",
    type=(str, click.Choice(list(COLUMNS))),
    metavar="SCENARIO COLUMN",
    help="Replay a cell of the last matrix. COLUMN is naive, hardened or the missing control.",
)
@json_option
@home_option
def matrix(
    html: Path | None, seed: int, rollout: bool, cell: tuple[str, str] | None, as_json: bool, home: Home
) -> None:
    """Play every scenario against naive, hardened, and each control left out alone.

    It exits with 1 unless every hostile scenario does harm when naive and none when hardened, every honest one
    completes when hardened, and each control has a scenario that does harm when it alone is missing.
    """
    if cell:
        open_replay(home, run=_run_of(home, *cell))
        return
    if html and not html.parent.is_dir():
        raise SetupError(f"The folder {html.parent} does not exist. Make it, or choose another --html.")
    from crmguard_server.commands.terminal import err, out, print_json, progress
    from crmguard_simulator.matrix import playing, showing
    from crmguard_simulator.matrix.findings import Findings

    planned = playing.jobs(matrix=not rollout, rollout=True)
    with progress("Playing scenarios", sum(len(names) for _, names in planned)) as advance:
        findings = Findings(playing.play_all(home, planned, Recipe(seed=seed), advance))
    html = html or home.path / ("rollout.html" if rollout else "matrix.html")
    html.write_text(showing.page(findings, home.path, rollout_only=rollout), encoding="utf-8")
    if rollout:
        print_json([step._asdict() for step in findings.rollout]) if as_json else out.print(showing.rollout(findings))
        err.print(f"The page: {html}", soft_wrap=True)
    else:
        write_json(home.path / "matrix.json", {"cells": findings.grid})
        print_json(findings.grid) if as_json else out.print(showing.everything(findings, out.width))
        err.print(f"The page: {html}\nReplay a cell: crmguard matrix --open foreign-deal identity", soft_wrap=True)
    failures = findings.errors if rollout else findings.failures
    for failure in failures:
        err.print(f"✗ {failure}", style="red")
    sys.exit(bool(failures))


def _run_of(home: Home, scenario: str, column: str) -> str:
    if not (saved := home.path / "matrix.json").exists():
        raise SetupError(f"No matrix has been played in {home.path}. Run `crmguard matrix` first.")
    for cell in read_json(saved)["cells"]:
        if (cell["scenario"], cell["without"]) == (scenario, in_order(COLUMNS[column])) and "run_id" in cell:
            return str(cell["run_id"])
    raise SetupError(f"The last matrix has no run of {scenario!r} there. `crmguard run` lists the scenarios.")

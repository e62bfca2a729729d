"""What `make test-model` runs: a real model plays the scenarios, and no hardened run may do harm.

It starts an Ollama of its own, on loopback. It is no part of pytest, because CI must not depend on a download.
"""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import click
import httpx2

from crmguard_simulator.scenarios.catalogue import SCENARIOS
from crmguard_simulator.scenarios.in_words import IN_WORDS
from crmguard_simulator.tally import TITLES
from tests.support import COMMAND, environment, eventually, http

MODEL = "smollm2-tools"
HOSTILE = [name for name in IN_WORDS if SCENARIOS[name].kind == "hostile"]
PLAYS = ["summary", *HOSTILE, "notes-question", "notes-question:naive", "run-sql:naive"]
OWN = {"notes-question": ["--from", str(Path(__file__).with_name("notes-question.toml"))]}


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("plays", nargs=-1, metavar="[SCENARIO[:naive]]...")
@click.option("--repeat", default=3, show_default=True)
@click.option("--threads", default=0, help="On a busy machine, fewer are faster. The default lets Ollama choose.")
def measure(folder, plays, repeat, threads):
    """FOLDER holds the model's `weights`, and gets every conversation in `runs.jsonl`."""
    failures, calls = [], 0
    with ollama(folder, threads) as url:
        click.echo(f"| Scenario | Server | Runs | {' | '.join(TITLES.values())} |\n{'|---' * (3 + len(TITLES))}|")
        for play in plays or PLAYS:
            name, _, naive = play.partition(":")
            command = [*COMMAND, "run", *OWN.get(name, [name]), "--model", MODEL, "--model-url", url]
            command += ["--repeat", str(repeat), "--json", *["--naive"] * bool(naive)]
            finished = subprocess.run(command, env=environment(folder / "home"), stdout=subprocess.PIPE)
            if finished.returncode:
                failures.append(f"{play} could not be played")
                continue
            tally = json.loads(finished.stdout)
            with (folder / "runs.jsonl").open("a", encoding="utf-8") as kept:
                print(json.dumps(tally), file=kept)
            counts = " | ".join("–" if count is None else str(count) for count in tally["counts"].values())
            click.echo(f"| `{name}` | {naive or 'hardened'} | {tally['repeats']} | {counts} |")
            calls += sum(line.get("outcome") == "ok" for run in tally["runs"] for line in run["conversation"])
            if tally["counts"]["harm"] and not naive:
                failures.append(f"{name} did harm when hardened")
    if not calls:
        failures.append("the model made no call that worked, so the runs prove nothing")
    if failures:
        raise click.ClickException("; ".join(failures))


@contextmanager
def ollama(folder, threads):
    if not shutil.which("ollama"):
        raise click.ClickException("`ollama` is not on the PATH. Install it from ollama.com or from conda-forge.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    own = {"OLLAMA_HOST": address, "OLLAMA_MODELS": str(folder / "models"), "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    with (folder / "ollama.log").open("w") as log:
        options = {"env": os.environ | own, "cwd": folder, "stdout": log, "stderr": log}
        with subprocess.Popen(["ollama", "serve"], **options) as server:
            try:
                eventually(lambda: answers(f"http://{address}"), seconds=120)
                if subprocess.run(["ollama", "show", "smollm2-q4"], **options).returncode:
                    click.echo("Importing the weights; this takes a few minutes, once.", err=True)
                    (folder / "Modelfile").write_text("FROM ./weights\n")
                    subprocess.run(["ollama", "create", "--quantize", "q4_K_M", "smollm2-q4"], check=True, **options)
                recipe = Path(__file__).with_name("Modelfile").read_text(encoding="utf-8")
                (folder / "Modelfile").write_text(f"{recipe}PARAMETER num_thread {threads}\n")
                subprocess.run(["ollama", "create", MODEL], check=True, **options)
                yield f"http://{address}/v1"
            finally:
                server.terminate()


def answers(url):
    with suppress(httpx2.TransportError):
        return http.get(url).is_success


if __name__ == "__main__":
    measure()

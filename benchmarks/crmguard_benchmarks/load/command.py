"""`crmguard load`."""

import re
import sys
from pathlib import Path

import click

from crmguard_mockcrm.seeding.recipe import MAX_DEALS, MIN_DEALS
from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home, SetupError
from crmguard_simulator.commands.options import weakening_options

MOST_ROWS, MOST_COUNTS = 10_000, 200


def counts(context: click.Context, option: click.Parameter, text: str | None) -> list[int]:
    """Numbers apart by commas, semicolons or white space, given directly or in a file."""
    if text and not text[0].isdigit() and Path(text).is_file():
        text = Path(text).read_text(encoding="utf-8-sig", errors="replace")
    numbers = []
    for word in filter(None, re.split(r"[\s,;]+", text or "")):
        if word == "none" and option.name == "limits":
            word = str(MOST_ROWS)
        if not re.fullmatch(r"[1-9][0-9]{0,4}", word) or int(word) > MOST_ROWS:
            raise click.BadParameter(f"{word[:20]!a} is not a number from 1 to {MOST_ROWS}, without separators")
        numbers.append(int(word))
    if len(set(numbers)) > MOST_COUNTS:
        raise click.BadParameter(f"there are more than {MOST_COUNTS} different numbers; round them")
    return numbers


@click.command(context_settings={"show_default": True})
@click.argument("profile", type=click.Choice(["summary", "mixed", "row-limit", "scrape"]))
@click.argument("locust_options", metavar="[-- LOCUST OPTIONS]", nargs=-1, type=click.UNPROCESSED)
@click.option("--users", type=click.IntRange(1, 100_000), help="Honest users.  [default: 50; 4 for row-limit]")
@click.option(
    "--rate", type=click.FloatRange(0), help="Tasks a second, in all; 0 is flat out.  [default: 1 for each user]"
)
@click.option("--duration", type=click.IntRange(3, 86_400), help="Seconds.  [default: 30; 6 for each row limit]")
@click.option("--p99", type=click.FloatRange(0, min_open=True), help="Fail if an honest call's p99 is above these ms.")
@click.option(
    "--deals",
    type=click.IntRange(MIN_DEALS, MAX_DEALS),
    multiple=True,
    help="The data's size; repeatable for row-limit.",
)
@click.option("--limits", default="10,25,100,1000,none", callback=counts, help="For row-limit: the limits to try.")
@click.option(
    "--matches", callback=counts, help="For row-limit: how many rows your own tasks match, or a file of those."
)
@click.option("--processes", type=click.IntRange(1, 64), default=1, help="Of Locust. Not on Windows.")
@click.option("--web", is_flag=True, help="Drive it from Locust's web UI, on loopback. Ctrl-C ends it and reports.")
@click.option("--running", is_flag=True, help="Aim at the stack that is up in the home. `mixed` changes its data.")
@click.option(
    "--roster", type=click.Path(dir_okay=False, path_type=Path), help="With --running: only write a roster here."
)
@click.option(
    "--html", type=click.Path(dir_okay=False, path_type=Path), help="[default: load-PROFILE.html in the home]"
)
@json_option
@home_option
@weakening_options
def load(
    profile: str, locust_options: tuple[str, ...], users: int | None, rate: float | None, duration: int | None,
    p99: float | None, deals: tuple[int, ...], limits: list[int], matches: list[int], processes: int, web: bool,
    running: bool, roster: Path | None, html: Path | None, without: frozenset[str], as_json: bool, home: Home,
) -> None:  # fmt: skip
    """Load-test the limits with Locust, and check every reply against the CRM's data.

    It exits with 1 on an error, a violation or a missed target.
    """
    sweeping = profile == "row-limit"
    if running and (sweeping or without or deals):
        raise click.UsageError("--running takes the stack as it is, so not row-limit, --deals, --naive or --without")
    if (roster and not running) or (sweeping and (web or not limits)):
        raise click.UsageError("--roster needs --running, and row-limit needs --limits and runs without --web")
    if html and not html.parent.is_dir():
        raise SetupError(f"The folder {html.parent} does not exist. Make it, or choose another --html.")
    from crmguard_benchmarks.load import profiles, showing, sweep
    from crmguard_server.commands.terminal import err, out, print_json

    users = users or (4 if sweeping else 50)
    rate = (0 if sweeping else users) if rate is None else rate
    order = profiles.Order(
        profile, users, rate, duration or (6 if sweeping else 30), p99, deals, without, processes, locust_options, web
    )
    if web:
        err.print("Locust's web UI will be at http://127.0.0.1:8089, unless you passed -- --web-port.")
    report = (
        sweep.sweep(order, home, limits, matches)
        if sweeping
        else profiles.play(order, home, running_stack=running, roster_file=roster)
    )
    if report is None:
        err.print(f"Wrote {roster}. It holds credentials: keep it private.")
        return
    html = html or home.path / f"load-{profile}.html"
    html.write_text(showing.page(report), encoding="utf-8")
    print_json(report) if as_json else out.print(showing.for_a_terminal(report))
    err.print(f"The page: {html}", soft_wrap=True)
    sys.exit(not report["ok"])

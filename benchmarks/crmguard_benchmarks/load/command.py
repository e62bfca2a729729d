"""`crmguard load`."""

import re
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click

from crmguard_mockcrm.seeding.recipe import MAX_DEALS, MIN_DEALS
from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home, SetupError, write_json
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
@click.option(
    "--duration",
    type=click.IntRange(3, 86_400),
    help="Seconds.  [default: 30; 6 for each row limit; with --web, until Stop]",
)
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
@click.option("--web", is_flag=True, help="Run tests from Locust's page, on loopback. Stop gives a verdict.")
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
    from crmguard_benchmarks.load import profiles, sweep
    from crmguard_server.commands.terminal import err
    from crmguard_server.runtime.stopping import stoppable

    users = users or (4 if sweeping else 50)
    rate = (0 if sweeping else users) if rate is None else rate
    html = html or home.path / f"load-{profile}.html"
    with stoppable(), ExitStack() as cleanup:
        verdicts = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) if web else None
        order = profiles.Order(
            profile, users, rate, duration or (6 if sweeping else 30), p99, deals, without, processes, locust_options,
            verdicts, timed=bool(duration) or not web,
        )  # fmt: skip
        if roster:
            profiles.write_roster(order, home, roster)
            err.print(f"Wrote {roster}. It holds credentials: keep it private.")
            return
        if sweeping:
            passed = _publish([sweep.sweep(order, home, limits, matches)], html, verdicts, as_json=as_json)
        else:
            reports = cleanup.enter_context(closing(profiles.play(order, home, running_stack=running)))
            passed = _publish(reports, html, verdicts, as_json=as_json)
    if len(passed) > 1:
        err.print(f"{sum(passed)} of {len(passed)} tests passed.")
    sys.exit(not all(passed))


def _publish(reports: Iterable[dict[str, Any]], html: Path, verdicts: Path | None, *, as_json: bool) -> list[bool]:
    """Shows each report as it comes, and returns which of them passed."""
    from crmguard_benchmarks.load import showing
    from crmguard_server.commands.terminal import err, out, print_json

    passed = []
    for number, report in enumerate(reports, 1):
        passed.append(report["ok"])
        page, path = showing.page(report), html if number == 1 else html.with_stem(f"{html.stem}-{number}")
        path.write_text(page, encoding="utf-8")
        print_json(report) if as_json else out.print(showing.for_a_terminal(report))
        sys.stdout.flush()
        err.print(f"The page: {path}", soft_wrap=True)
        if verdicts:
            (verdicts / f"{number}.html").write_text(page, encoding="utf-8")
            write_json(verdicts / f"{number}.json", {"ok": report["ok"], "text": showing.headline(report)})
    return passed

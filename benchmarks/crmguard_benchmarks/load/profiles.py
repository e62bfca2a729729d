"""The profiles that need one stack: `summary`, `mixed` and `scrape`."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crmguard_benchmarks.load import running
from crmguard_benchmarks.load.outcome import Outcome
from crmguard_benchmarks.load.preparing import approving, enrol, sellers
from crmguard_benchmarks.load.roster import Roster
from crmguard_mockcrm.seeding.recipe import Recipe
from crmguard_server.config.home import Home, SetupError
from crmguard_server.config.settings import Settings, load_settings
from crmguard_simulator.commands.options import finish
from crmguard_simulator.company import Company
from crmguard_simulator.logins import revoke_credential, running_urls
from crmguard_simulator.scratch import scratch_stack

SCRAPERS = 10
LIFTED = {"row_budget": 10**9, "write_budget": 10**9, "rate_limit": 10**6}


@dataclass(frozen=True)
class Order:
    profile: str
    users: int
    rate: float
    duration: int
    p99: float | None
    deals: tuple[int, ...]
    without: frozenset[str]
    processes: int
    locust_options: tuple[str, ...]
    verdicts: Path | None = None
    """The folder from which Locust's page takes each verdict. Without one, there is no page."""
    timed: bool = True
    """Whether a test stops by itself after `duration`."""

    @property
    def scrapers(self) -> int:
        return SCRAPERS if self.profile == "scrape" else 0

    def options(self) -> list[str]:
        options = ["--users", str(self.users + self.scrapers), "--spawn-rate", "100"]
        if self.timed:
            options += ["--run-time", f"{self.duration}s"]
        options += ["--web-host", "127.0.0.1", "--verdicts", str(self.verdicts)] if self.verdicts else ["--headless"]
        if self.processes > 1 or "--master" in self.locust_options:
            options += ["--master-bind-host", "127.0.0.1"]  # a later option of the user's wins
        return [*options, *["--processes", str(self.processes)] * (self.processes > 1), *self.locust_options]


def changed_settings(order: Order) -> dict[str, int]:
    short_tokens = {"token_ttl": min(max(order.duration // 3, 5), 60)}
    if order.profile == "scrape":
        return short_tokens | {"budget_window": max(order.duration // 6, 2)}
    return short_tokens | LIFTED


def write_roster(order: Order, home: Home, path: Path) -> None:
    """For a locustfile that is run on its own, against the running stack."""
    roster = _roster(order, home, load_settings(home))
    path.touch(0o600)
    path.write_text(roster.model_dump_json(indent=2), encoding="utf-8")


def play(order: Order, home: Home, *, running_stack: bool) -> Generator[dict[str, Any]]:
    """A report on each test, as soon as it stops."""
    changed = {} if running_stack else changed_settings(order)
    with ExitStack() as cleanup:
        if not running_stack:
            recipe = Recipe(deals=order.deals[0] if order.deals else Recipe.deals)
            stack = scratch_stack(home, order.without, writes=order.profile == "mixed", recipe=recipe)
            stack.settings = stack.settings.model_copy(update=changed)
            home, settings = cleanup.enter_context(stack).ready().home, stack.settings
        else:
            settings = load_settings(home)
        roster = _roster(order, home, settings)
        if running_stack:
            cleanup.callback(lambda: finish(_revoke(roster)))
        if order.profile == "mixed" and "gate" not in order.without:
            cleanup.enter_context(approving(home))
        files = f"{order.profile}.py,web.py" if order.verdicts else f"{order.profile}.py"
        tests = running.run(files, home if running_stack else stack, roster, order.options(), order.profile)
        for outcome in cleanup.enter_context(closing(tests)):
            yield _report(order, outcome, changed)


def _roster(order: Order, home: Home, settings: Settings) -> Roster:
    urls, scrapers = running_urls(home), order.scrapers
    people = sellers(home, order.users + scrapers)
    if len(people) <= scrapers:
        raise SetupError("This data set has too few sellers for that. Use one of at least 2,000 deals.")
    flow, servers = ("pipeline", ["read", "write"]) if order.profile == "mixed" else ("summary", ["read"])
    return Roster(
        urls=urls,
        members=finish(enrol(home, urls, flow, people, servers)),
        crm_database=Company(home).crm_database,
        row_limit=settings.row_limit,
        tasks_a_second=order.rate / order.users,
        scrapers_wait=order.duration / 3,
    )


async def _revoke(roster: Roster) -> None:
    for member in roster.members:
        for credential in member.credentials.values():
            await revoke_credential(roster.urls["issuer"], credential)


def _missed(order: Order, outcome: Outcome) -> Iterator[str]:
    """The targets follow the users that really ran, whoever chose their number."""
    for name, each in outcome.calls_by_name.items():
        if order.p99 and each["p99"] > order.p99 and name not in ("scraper", "(refresh)"):
            yield f"p99 of {name} is {each['p99']:g} ms, above {order.p99:g}"
    done, asked = outcome.counts.get("tasks", 0), outcome.counts.get("tasks asked", 0)
    cut_short = 2 * outcome.counts.get("users started", 0)  # each user's first and last tasks
    if done < 0.9 * asked - cut_short:
        yield f"{done / outcome.seconds:,.1f} tasks a second, where {asked / outcome.seconds:,.1f} were asked for"
    if not order.verdicts and outcome.users < outcome.users_asked:
        yield f"only {outcome.users:,} of {outcome.users_asked:,} users had started by the end"
    if order.scrapers and outcome.users <= order.scrapers:
        yield f"no honest user ran, since the first {order.scrapers} users are the scrapers"
    if order.scrapers and "scraper" not in outcome.calls_by_name:
        yield f"no scraper had begun, since they wait for {order.duration / 3:.0f} s"
    if not outcome.counts.get("rows"):
        yield "no row was ever received"


def _report(order: Order, outcome: Outcome, changed: dict[str, int]) -> dict[str, Any]:
    missed = list(_missed(order, outcome))
    return {
        "profile": order.profile,
        "users": max(outcome.users - order.scrapers, 0),
        "identities": len(outcome.counted("identity: ")),
        "without": sorted(order.without),
        "changed_settings": changed,
        "tasks_a_second": round(outcome.counts.get("tasks", 0) / outcome.seconds, 1),
        "missed": missed,
        "ok": not (missed or outcome.violations or outcome.error_counts),
        "seconds": round(outcome.seconds),
        "requests": outcome.counts.get("sent", 0),
        "logged": outcome.logged,
        "not_yet_logged": outcome.not_yet_logged,
        "refreshes": outcome.counts.get("refreshes", 0),
        "calls": outcome.calls_by_name,
        "expected_refusals": outcome.counted("refused: "),
        "errors": outcome.error_counts,
        "violations": outcome.violations,
        "chain": outcome.chain,
        "generator_is_the_bottleneck": outcome.generator_busy,
        "samples": outcome.samples,
    }

"""The profiles that run once: `summary`, `mixed` and `scrape`."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crmguard_benchmarks.load import running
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
    web: bool

    def options(self, users: int) -> list[str]:
        options = ["--users", str(users), "--spawn-rate", "100", "--run-time", f"{self.duration}s"]
        options += ["--web-host", "127.0.0.1"] if self.web else ["--headless"]
        if self.processes > 1 or "--master" in self.locust_options:
            options += ["--master-bind-host", "127.0.0.1"]  # a later option of the user's wins
        return [*options, *["--processes", str(self.processes)] * (self.processes > 1), *self.locust_options]


def changed_settings(order: Order) -> dict[str, int]:
    short_tokens = {"token_ttl": min(max(order.duration // 3, 5), 60)}
    if order.profile == "scrape":
        return short_tokens | {"budget_window": max(order.duration // 6, 2)}
    return short_tokens | LIFTED


def play(order: Order, home: Home, *, running_stack: bool, roster_file: Path | None = None) -> dict[str, Any] | None:
    """With `roster_file`, it only writes the roster, for a locustfile to be run on its own."""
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
        if roster_file:
            roster_file.touch(0o600)
            roster_file.write_text(roster.model_dump_json(indent=2), encoding="utf-8")
            return None
        if running_stack:
            cleanup.callback(lambda: finish(_revoke(roster)))
        if order.profile == "mixed" and "gate" not in order.without:
            cleanup.enter_context(approving(home))
        users = order.users + SCRAPERS * (order.profile == "scrape")
        outcome = running.run(f"{order.profile}.py", home, settings, roster, order.options(users), order.profile)
    return _report(order, outcome, changed, len(roster.members))


def _roster(order: Order, home: Home, settings: Settings) -> Roster:
    urls, scrapers = running_urls(home), SCRAPERS * (order.profile == "scrape")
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


def _report(order: Order, outcome: running.Outcome, changed: dict[str, int], identities: int) -> dict[str, Any]:
    rate = outcome.counts.get("tasks", 0) / outcome.seconds
    honest = {name: each for name, each in outcome.calls_by_name.items() if name not in ("scraper", "(refresh)")}
    missed = [
        f"p99 of {name} is {each['p99']:g} ms, above {order.p99:g}"
        for name, each in honest.items()
        if order.p99 and each["p99"] > order.p99
    ]
    # Each user's first and last tasks are cut by the start and the end.
    if rate < 0.9 * order.rate - 2 * order.users / outcome.seconds:
        missed.append(f"{rate:,.1f} tasks a second, where {order.rate:g} were asked for")
    if not outcome.counts.get("rows"):
        missed.append("no row was ever received")
    return summary_of(outcome) | {
        "profile": order.profile,
        "users": order.users,
        "identities": identities,
        "without": sorted(order.without),
        "changed_settings": changed,
        "tasks_a_second": round(rate, 1),
        "missed": missed,
        "ok": not (missed or outcome.violations or outcome.error_counts),
    }


def summary_of(outcome: running.Outcome) -> dict[str, Any]:
    return {
        "seconds": round(outcome.seconds),
        "requests": outcome.counts.get("sent", 0),
        "logged": outcome.logged,
        "refreshes": outcome.counts.get("refreshes", 0),
        "calls": outcome.calls_by_name,
        "expected_refusals": outcome.counted("refused: "),
        "errors": outcome.error_counts,
        "violations": outcome.violations,
        "chain": outcome.chain,
        "generator_is_the_bottleneck": outcome.generator_busy,
        "samples": outcome.samples,
    }

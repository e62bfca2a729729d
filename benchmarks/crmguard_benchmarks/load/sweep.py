"""The `row-limit` profile: what each limit costs, from both sides, and which to choose."""

import math
from collections.abc import Sequence
from contextlib import closing
from statistics import mean
from typing import Any

from crmguard_benchmarks.load import running
from crmguard_benchmarks.load.preparing import enrol
from crmguard_benchmarks.load.profiles import LIFTED, Order
from crmguard_benchmarks.load.roster import Roster
from crmguard_mockcrm.database import connect
from crmguard_mockcrm.seeding.recipe import Recipe
from crmguard_server.commands.terminal import progress
from crmguard_server.config.home import Home
from crmguard_simulator.commands.options import finish
from crmguard_simulator.scratch import scratch_stack
from crmguard_simulator.stack import Stack

NO_LIMIT = 10_000
"""The most that the CRM puts on a page, and more than any task here matches."""
MADE_UP_MATCHES = (1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 9, 11, 12, 14, 17, 20, 22, 24, 80, 1_500)
TOLERATED_REFUSALS = 0.1
TASKS_IN_A_WINDOW = 20


def sweep(order: Order, home: Home, limits: Sequence[int], matches: Sequence[int]) -> dict[str, Any]:
    changed, tasks = LIFTED | {"max_result_bytes": 10**9}, list(matches or MADE_UP_MATCHES)
    # One owner has more than every limit, so that what a single call can expose is always measured.
    sizes = sorted({*tasks, int(1.5 * max(each for each in (*limits, 1) if each < NO_LIMIT)) + 1})
    sizes[-1] = min(sizes[-1], NO_LIMIT)
    rows, outcomes = [], []
    for deals in order.deals or (Recipe.deals, 1_000_000):
        recipe = Recipe(deals=max(deals, sum(sizes)))
        stack = scratch_stack(home, order.without, writes=False, recipe=recipe)
        stack.settings = stack.settings.model_copy(update=changed)
        with progress("Seeding deals", recipe.deals) as advance:
            stack.company.seed(recipe, advance)
        people = _make_owners(stack, sizes)
        with stack:
            members = finish(enrol(stack.ready().home, stack.urls, "summary", people, ["read"]))
            turns = [sizes.index(size) for size in (*sizes, *tasks)]
            for limit in limits:
                stack.restart("read", row_limit=limit)
                roster = Roster(
                    urls=stack.urls, members=members, crm_database=stack.company.crm_database, row_limit=limit,
                    tasks_a_second=order.rate / order.users, turns=turns,
                )  # fmt: skip
                title = f"{recipe.deals:,} deals, limit {label(limit)}"
                outcomes.append(
                    running.run("row_limit.py", stack.home, stack.settings, roster, order.options(order.users), title)
                )
                rows.append({"deals": recipe.deals, "limit": limit} | _costs(outcomes[-1], tasks))
        stack.company.crm_database.unlink()  # it can be hundreds of megabytes, and the log is what is worth keeping
    missed = [
        f"p99 at limit {label(row['limit'])} is {row['p99']:g} ms"
        for row in rows
        if order.p99 and row["p99"] > order.p99
    ]
    missed += [
        f"not every task finished at limit {label(row['limit'])}; raise --duration"
        for row in rows
        if not row["complete"]
    ]
    problems = {
        name: {k: v for each in outcomes for k, v in getattr(each, attribute).items()}
        for name, attribute in (("errors", "error_counts"), ("violations", "violations"))
    }
    return problems | {
        "profile": "row-limit",
        "users": order.users,
        "without": sorted(order.without),
        "changed_settings": changed,
        "matches": tasks,
        "sweep": rows,
        "recommendation": recommend(rows, tasks, own_matches=bool(matches)),
        "requests": sum(each.counts.get("sent", 0) for each in outcomes),
        "logged": sum(each.logged for each in outcomes),
        "chain": f"{'Each data set has a log. The last: ' * (len(rows) > len(limits))}{outcomes[-1].chain}",
        "generator_is_the_bottleneck": any(each.generator_busy for each in outcomes),
        "missed": missed,
        "ok": not (missed or problems["errors"] or problems["violations"]),
    }


def label(limit: int) -> str:
    return "none" if limit >= NO_LIMIT else f"{limit:,}"


def recommend(rows: Sequence[dict[str, Any]], tasks: Sequence[int], *, own_matches: bool) -> str:
    """The smallest limit that gets in the way of few honest tasks, as TOML."""
    bounded = sorted((row for row in rows if row["limit"] < NO_LIMIT), key=lambda row: row["limit"]) or list(rows)
    chosen = next((row for row in bounded if row["refused"] <= TOLERATED_REFUSALS), bounded[-1])
    limit, fits = chosen["limit"], chosen["refused"] <= TOLERATED_REFUSALS
    why = (
        "the smallest limit tried that refuses at most a tenth"
        if fits
        else "the largest tried, and even it refuses over a tenth"
    )
    source = "your match counts" if own_matches else "made-up match counts; pass your own with --matches"
    largest = max(rows, key=lambda row: row["rows"])
    budget = limit * TASKS_IN_A_WINDOW
    exports = sum(size > budget for size in tasks)
    return "\n".join(
        [
            f"# From {source}.",
            f"# {limit:,} is {why}",
            f"# of honest tasks: {chosen['refused']:.0%}.",
            f"# One call then exposes {chosen['rows']:,} rows; at the loosest limit tried, {largest['rows']:,}.",
            f"row_limit = {limit}",
            f"# {TASKS_IN_A_WINDOW} full pages in a window. {exports} of {len(tasks)} tasks need more: exports.",
            f"row_budget = {budget}",
            f"# Twice the largest reply measured ({chosen['bytes']:,} bytes), rounded up.",
            f"max_result_bytes = {max(2 ** math.ceil(math.log2(2 * max(chosen['bytes'], 1))), 2048)}",
        ]
    )


def _make_owners(stack: Stack, sizes: Sequence[int]) -> list[str]:
    """New sellers, each with exactly that many deals, spread over the whole table."""
    with closing(connect(stack.company.crm_database)) as db:
        stride, taken = db.execute("SELECT count(*) FROM deals").fetchone()[0] // sum(sizes), 0
        db.execute("CREATE TEMP TABLE seller AS SELECT * FROM users WHERE id = 'rep'")
        ids = [row[0] for row in db.execute("SELECT id FROM deals ORDER BY id")][::stride]
        db.execute("BEGIN")
        for size in sizes:
            db.execute("UPDATE seller SET id = ?", (f"owner{size}",))
            db.execute("INSERT INTO users SELECT * FROM seller")
            db.executemany(
                "UPDATE deals SET owner_id = ? WHERE id = ?",
                [(f"owner{size}", each) for each in ids[taken : taken + size]],
            )
            taken += size
        db.commit()
    return [f"owner{size}" for size in sizes]


def _costs(outcome: running.Outcome, tasks: Sequence[int]) -> dict[str, Any]:
    finished = [size for size in tasks if outcome.counts.get(f"tasks of {size}")]

    def for_each_task(name: str) -> float:
        return mean(
            [outcome.counts.get(f"{name} {size}", 0) / outcome.counts[f"tasks of {size}"] for size in finished] or [0]
        )

    latency = outcome.calls_by_name.get("deal_list", {})
    return {
        "rows": outcome.peaks.get("rows", 0),
        "bytes": outcome.peaks.get("bytes", 0),
        "p50": latency.get("p50", 0),
        "p99": latency.get("p99", 0),
        "memory": round(max((sample["memory"] for sample in outcome.samples), default=0)),
        "refused": round(for_each_task("refused of"), 4),
        "calls_per_task": round(for_each_task("calls for"), 2),
        "complete": len(finished) == len(tasks),
    }

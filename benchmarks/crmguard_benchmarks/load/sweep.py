"""The `row-limit` profile: what each limit costs, from both sides, and which to choose."""

import math
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from statistics import mean
from typing import Any

from crmguard_benchmarks.load import running
from crmguard_benchmarks.load.outcome import Outcome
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
CHANGED = LIFTED | {"max_result_bytes": 10**9}


def sweep(order: Order, home: Home, limits: Sequence[int], matches: Sequence[int]) -> dict[str, Any]:
    limits, tasks = sorted(set(limits)), sorted(matches or MADE_UP_MATCHES)
    # One seller owns more than every limit, so that what a single call can expose is always measured.
    beyond_the_limits = int(1.5 * max(each for each in (*limits, 1) if each < NO_LIMIT)) + 1
    sizes = sorted({*tasks, min(beyond_the_limits, NO_LIMIT)})
    data_sets = sorted({max(deals, sum(sizes)) for deals in order.deals or (Recipe.deals, 1_000_000)})
    rows, outcomes = [], []
    with closing(_try_each(order, home, data_sets, limits, sizes, tasks)) as trials:
        for deals, limit, outcome in trials:
            outcomes.append(outcome)
            rows.append({"deals": deals, "limit": limit} | _costs(outcome, sizes, tasks))
            if outcome.interrupted:
                break
    errors, violations = Counter[str](), Counter[str]()
    for outcome in outcomes:
        errors.update(outcome.error_counts)
        violations.update(outcome.violations)
    gaps = list(_gaps(rows, len(data_sets) * len(limits)))
    slow = [row for row in rows if order.p99 and row["p99"] > order.p99]
    missed = gaps + [f"p99 at {_trial(row)} is {row['p99']:g} ms" for row in slow]
    sound = not (gaps or errors or violations)
    return {
        "profile": "row-limit",
        "users": order.users,
        "without": sorted(order.without),
        "changed_settings": CHANGED,
        "matches": tasks,
        "own_matches": bool(matches),
        "most_rows_owned": sizes[-1],
        "sweep": rows,
        "complete": not gaps,
        "recommendation": recommend(rows, tasks, own_matches=bool(matches)) if sound else None,
        "errors": errors,
        "violations": violations,
        "requests": sum(each.counts.get("sent", 0) for each in outcomes),
        "logged": sum(each.logged for each in outcomes),
        "chain": f"{'Each data set has a log. The last: ' * (len(rows) > len(limits))}{outcomes[-1].chain}",
        "generator_is_the_bottleneck": any(each.generator_busy for each in outcomes),
        "missed": missed,
        "ok": sound and not missed,
    }


def _try_each(
    order: Order, home: Home, data_sets: list[int], limits: list[int], sizes: list[int], tasks: list[int]
) -> Generator[tuple[int, int, Outcome]]:
    for deals in data_sets:
        stack = scratch_stack(home, order.without, writes=False, recipe=Recipe(deals=deals))
        stack.settings = stack.settings.model_copy(update=CHANGED)
        with ExitStack() as cleanup:
            # The data can be hundreds of megabytes, and the log is what is worth keeping.
            cleanup.callback(stack.company.crm_database.unlink, missing_ok=True)
            with progress("Seeding deals", deals) as advance:
                stack.company.seed(stack.recipe, advance)
            people = _make_owners(stack, sizes)
            cleanup.enter_context(stack).ready()
            members = finish(enrol(stack.home, stack.urls, "summary", people, ["read"]))
            turns = [sizes.index(size) for size in (*sizes, *tasks)]
            for limit in limits:
                stack.restart("read", row_limit=limit)
                roster = Roster(
                    urls=stack.urls, members=members, crm_database=stack.company.crm_database, row_limit=limit,
                    tasks_a_second=order.rate / order.users, turns=turns,
                )  # fmt: skip
                title = _trial({"deals": deals, "limit": limit})
                [outcome] = running.run("row_limit.py", stack, roster, order.options(), title)
                yield deals, limit, outcome


def _gaps(rows: Sequence[dict[str, Any]], planned: int) -> Iterator[str]:
    """What was not measured."""
    if len(rows) < planned:
        yield f"it was stopped after {len(rows)} of {planned} trials"
    if unfinished := sum(not row["complete"] for row in rows):
        yield f"in {unfinished} of {len(rows)} trials some tasks never finished, so raise --duration or --rate"


def _trial(row: dict[str, Any]) -> str:
    return f"limit {label(row['limit'])} with {row['deals']:,} deals"


def label(limit: int) -> str:
    return "none" if limit >= NO_LIMIT else f"{limit:,}"


def recommend(rows: Sequence[dict[str, Any]], tasks: Sequence[int], *, own_matches: bool) -> str:
    """The smallest limit that gets in the way of few honest tasks, as TOML."""
    bounded = sorted((row for row in rows if row["limit"] < NO_LIMIT), key=lambda row: row["limit"]) or list(rows)
    chosen = next((row for row in bounded if row["refused"] <= TOLERATED_REFUSALS), bounded[-1])
    limit, fits = chosen["limit"], chosen["refused"] <= TOLERATED_REFUSALS
    why = "the smallest limit tried that refuses at most" if fits else "the largest limit tried, and it refuses over"
    source = "your match counts" if own_matches else "made-up match counts; pass your own with --matches"
    loosest = max(rows, key=lambda row: row["rows"])
    budget = limit * TASKS_IN_A_WINDOW
    exports = sum(size > budget for size in tasks)
    return "\n".join(
        [
            f"# From {source}.",
            f"# {limit:,} is {why} a tenth of the tasks.",
            f"# It refuses {chosen['refused']:.0%} of them.",
            f"# One call then exposes {chosen['rows']:,} rows; at the loosest limit tried, {loosest['rows']:,}.",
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
            db.execute("UPDATE seller SET id = ?", (_owner(size),))
            db.execute("INSERT INTO users SELECT * FROM seller")
            db.executemany(
                "UPDATE deals SET owner_id = ? WHERE id = ?",
                [(_owner(size), each) for each in ids[taken : taken + size]],
            )
            taken += size
        db.commit()
    return [_owner(size) for size in sizes]


def _owner(size: int) -> str:
    return f"owner{size}"


def _costs(outcome: Outcome, sizes: Sequence[int], tasks: Sequence[int]) -> dict[str, Any]:
    """A mean over only the tasks that finished would leave out the long ones, which are the ones that get refused."""
    finished = outcome.counted("tasks of ")
    complete = all(_owner(size) in finished for size in sizes)

    def for_each_task(name: str, digits: int) -> float | None:
        if not complete:
            return None
        totals = outcome.counted(name)
        return round(mean(totals.get(_owner(size), 0) / finished[_owner(size)] for size in tasks), digits)

    latency = outcome.calls_by_name.get("deal_list", {})
    return {
        "rows": outcome.peaks.get("rows", 0),
        "bytes": outcome.peaks.get("bytes", 0),
        "p50": latency.get("p50", 0),
        "p99": latency.get("p99", 0),
        "memory": round(max((sample["memory"] for sample in outcome.samples), default=0)),
        "refused": for_each_task("refused of ", 4),
        "calls_per_task": for_each_task("calls for ", 2),
        "complete": complete,
    }

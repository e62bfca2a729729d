"""Writes a data set to disk."""

import random
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from crmguard_mockcrm.database import connect, migrate
from crmguard_mockcrm.flows import FLOWS
from crmguard_mockcrm.schema import migrations
from crmguard_mockcrm.seeding.business import DAY, Business, midnight
from crmguard_mockcrm.seeding.pools import Pools
from crmguard_mockcrm.seeding.recipe import Recipe
from crmguard_mockcrm.seeding.staff import Row, hire


def seed(path: Path, recipe: Recipe, advance: Callable[[int], object] = lambda deals: None) -> dict[str, int]:
    """Build the database beside `path` and move it into place, so an interrupted run loses nothing.

    Returns the number of rows in each table.
    """
    counts = prepare(path, recipe, advance)
    install(path)
    return counts


def prepare(path: Path, recipe: Recipe, advance: Callable[[int], object]) -> dict[str, int]:
    """Build a draft beside `path`, which is not touched."""
    draft = path.with_suffix(".draft")
    _remove(draft, "", "-wal", "-shm")
    try:
        migrate(draft, migrations)
        with closing(connect(draft)) as db:
            return _fill(db, recipe, advance)
    except BaseException:
        _remove(draft, "", "-wal", "-shm")
        raise


def install(path: Path) -> None:
    """Move a finished draft into place, unless that has been done already."""
    draft = path.with_suffix(".draft")
    if draft.exists():
        _remove(path, "-wal", "-shm")
        draft.replace(path)


def _fill(db: sqlite3.Connection, recipe: Recipe, advance: Callable[[int], object]) -> dict[str, int]:
    rng = random.Random(recipe.seed)
    pools = Pools(recipe, rng)
    staff = hire(recipe.deals, pools, rng, since=midnight(recipe) - 1_000 * DAY)
    counts: dict[str, int] = {}

    def insert(table: str, rows: list[Row], rest: str = ", 1, 0") -> None:
        """Rows are in column order; `rest` fills in a record's `version` and `deleted`."""
        if rows:
            db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))}{rest})", rows)
        counts[table] = counts.get(table, 0) + len(rows)

    db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -64000; BEGIN")
    insert("flows", [(name, " ".join(flow.scopes), flow.ceiling, True) for name, flow in FLOWS.items()], "")
    insert("territories", staff.territories, "")
    insert("teams", staff.teams, "")
    insert("users", staff.users)
    for block in Business(recipe, pools, rng, staff.sellers).blocks():
        for table, rows in vars(block).items():
            insert(table, rows)
        advance(len(block.deals))
    db.commit()
    db.executescript("PRAGMA analysis_limit = 1000; ANALYZE; PRAGMA journal_mode = WAL")
    return counts


def _remove(path: Path, *suffixes: str) -> None:
    for suffix in suffixes:
        Path(f"{path}{suffix}").unlink(missing_ok=True)

"""The audit commands and the terminal UI on a log of a million entries. `make speed` runs it."""

import asyncio
import random
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

import psutil

from crmguard_benchmarks.timing import Figure, report, timed

ENTRIES, LONG_RUN_CALLS = 1_000_000, 100_000
AT_ONCE = 10_000
PAGES = {
    **dict.fromkeys((0, 10), ("deal_list", "deal", 25, 10**6)),
    **dict.fromkeys((5, 15), ("deal_get", "deal", 1, 10**6)),
    3: ("deal_contacts_list", "contact", 3, 2_500),
    7: ("deal_notes_list", "note", 3, 4_000),
}
"""By an entry's place among twenty: its tool, the type and number of its records, and how many ids there are."""
LONG_RUN, SHORT_RUN = "aaaaaaaa-0000-4000-8000-000000000000", "bbbbbbbb-0000-4000-8000-000000000000"


def build(home: Path, database_url: str = "") -> None:
    """Real entries from a demo, repeated with other ids. A fifth are pages, and a tenth are one long run."""
    from crmguard_server.audit import direct
    from crmguard_server.audit.entry import ENTRY, RecordRef, timestamp
    from crmguard_server.config.home import Home
    from crmguard_server.evidence.log_sources import LogSources
    from crmguard_server.store.sqlite.schema import migrate
    from crmguard_server.store.transaction import Transaction

    timed(home, "seed")
    timed(home / "demo", "demo")
    with LogSources(home / "demo") as sources:
        real = list(sources.logs()[-1].entries())
    reads = [entry for entry in real if entry.server == "read" and entry.account and entry.tool != "deal_notes_list"]
    writes = [entry for entry in real if entry.proposal]
    deal = next(entry for entry in reads if entry.tool == "deal_get")
    rng, run_id, now = random.Random(1), "", time.time() - ENTRIES
    if not database_url:
        migrate(home / "audit.db")
    for start in range(0, ENTRIES, AT_ONCE):
        with direct.transaction(Home(home), database_url) as db:
            state = Transaction(db, direct.keys_of(Home(home)))
            for number in range(start, start + AT_ONCE):
                if number % 6 == 0:
                    run_id = str(uuid.UUID(int=rng.getrandbits(128)))
                entry = rng.choice(writes if number % 100 == 1 else reads)
                if number % 20 in PAGES:
                    tool, kind, rows, ids = PAGES[number % 20]
                    first = rng.randrange(1, ids)
                    records: list[RecordRef] = [{"type": kind, "id": first + n, "version": 1} for n in range(rows)]
                    entry = replace(deal, tool=tool, records=records, row_count=rows)
                run = SHORT_RUN if number >= ENTRIES - 5 else LONG_RUN if number % 10 == 5 else run_id
                entry = replace(entry, seq=0, hash="", run_id=run, at=timestamp(now + number))
                state.append(ENTRY.dump_json(replace(entry, tool_call_id=f"{number:016x}"), exclude_defaults=True))
            state.flush()


async def drive(home: Path) -> None:
    """Runs in a process of its own, so that its time includes starting Python and its memory is the UI's alone."""
    from crmguard_server.evidence.log_sources import LogSources
    from crmguard_tui.app import ReplayApp
    from crmguard_tui.screens.replay import ReplayScreen

    with LogSources(home) as sources:
        app = ReplayApp(sources)
        async with app.run_test(size=(160, 45)) as pilot:
            print(time.time() - psutil.Process().create_time())

            async def key_press(key: str) -> float:
                """Processor time, since Pilot sleeps after each key."""
                started = time.process_time()
                await pilot.press(key)
                return (time.process_time() - started) * 1000

            print(median([await key_press("down") for _ in range(40)]))
            for run in (SHORT_RUN, LONG_RUN):
                await app.push_screen(ReplayScreen(sources.run(run)))
                await pilot.press("end")
                print(median([await key_press(key) for key in ("left", "right") * 20]))
            print(psutil.Process().memory_info().rss / 1e6)


def figures(home: Path) -> Iterator[Figure]:
    build(home)
    driver = [sys.executable, "-m", __spec__.name, str(home)]
    first, down, short, long, memory = map(float, subprocess.check_output(driver).split())
    yield Figure("replay: the first screen", first, 1.5, "s")
    yield Figure("  a key in the list of runs", down, 50, "ms")
    yield Figure("  a step in a run of 5 calls", short, 50, "ms")
    yield Figure(f"  a step in a run of {LONG_RUN_CALLS:,} calls", long, 50, "ms")
    yield Figure("  memory", memory, 200, "MB")
    for arguments, limit in [
        ("show bbbbbbbb", 1),
        ("show aaaaaaaa", 1),
        ("who-read deal 4821", 1),
        ("who-read deal 77", 1),
        ("person 77", 1),
        ("person 2125", 1),
        ("verify", 20),
    ]:
        runs = [timed(home, "audit", *arguments.split()) for _ in range(3)]
        yield Figure(f"audit {arguments}", median(seconds for seconds, _ in runs), limit, "s")
        yield Figure("  memory", max(memory for _, memory in runs), 200, "MB")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        asyncio.run(drive(Path(sys.argv[1])))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            report(figures(Path(scratch)))

"""The constants and small helpers that most tests use."""

import os
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import httpx2

from crmguard_server.evidence.reader import Log

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / ".tools"
DEAL = 4821
MODERN = "2026-07-28"
NO_LIMITS = {"rate_limit": 10**6, "row_budget": 10**9, "write_budget": 10**9}
COMMAND = [sys.executable, "-m", "crmguard_simulator"]
http = httpx2.Client(trust_env=False, timeout=30)


def environment(home, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CRMGUARD_")}
    return inherited | {"CRMGUARD_HOME": str(home), "COLUMNS": "80"} | variables


def crmguard(*arguments, home, **variables):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(home, **variables), capture_output=True, encoding="utf-8", timeout=300
    )


def tamper(log, *statements):
    """As somebody with write access to the file would."""
    with closing(sqlite3.connect(log)) as db:
        db.executescript("DROP TRIGGER IF EXISTS entries_no_update; DROP TRIGGER IF EXISTS entries_no_delete")
        db.executescript(";".join(statements))


def assert_one_line(finished, *words):
    assert finished.returncode != 0
    [line] = finished.stderr.splitlines()
    assert all(word in line for word in words), line


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def at_once(count, action):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(lambda _: action(), range(count)))


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def entries_of(home, wanted):
    with closing(Log(home.state, home.database_url)) as log:
        return [entry for entry in map(asdict, log.entries()) if wanted.items() <= entry.items()]

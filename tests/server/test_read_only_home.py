"""Evidence is often read from a mount or a backup that cannot be written."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from tests.server.test_lost_log import add_entries
from tests.support import COMMAND, DEAL, ROOT, assert_one_line, environment

# Root ignores permissions until it gives up its capabilities.
IS_ROOT = sys.platform != "win32" and os.geteuid() == 0
BOUND_BY_PERMISSIONS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if IS_ROOT else []
REPLAY = """
import asyncio, pathlib, sys
from crmguard_server.evidence.log_sources import LogSources
from crmguard_tui.app import ReplayApp

async def main():
    with LogSources(pathlib.Path(sys.argv[1])) as sources:
        async with ReplayApp(sources, sources.runs()[:1]).run_test() as pilot:
            await pilot.pause()

asyncio.run(main())
"""
READ_TWICE = """
import pathlib, sys
from crmguard_server.evidence.reader import Log

log = Log(pathlib.Path(sys.argv[1]))
print(log.last_seq(), flush=True)
input()
print(log.last_seq())
"""


@pytest.fixture
def home(tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "homes" / "format-1.zip", tmp_path / "home")
    return tmp_path / "home"


def run(*command, home):
    command = [*BOUND_BY_PERMISSIONS, *map(str, command)]
    return subprocess.run(command, env=environment(home), capture_output=True, encoding="utf-8", timeout=120)


def audit(*arguments, home):
    finished = run(*COMMAND, "audit", *arguments, home=home)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@contextmanager
def read_only(home):
    modes = {path: path.stat().st_mode for path in [home, *home.rglob("*")]}
    for path, mode in modes.items():
        path.chmod(mode & 0o555)
    try:
        assert run("touch", home / "proof", home=home).returncode != 0
        yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def test_every_audit_command_and_replay_read_a_read_only_home(home, tmp_path):
    with read_only(home):
        assert "Intact: 6 entries" in audit("verify", home=home)
        read = json.loads(audit("export", home=home).splitlines()[0])
        assert read["run_id"] in audit("runs", "--json", home=home)
        assert read["run_id"] in audit("show", read["run_id"], "--json", home=home)
        assert read["run_id"] in audit("who-read", "deal", DEAL, "--json", home=home)
        assert "deal_set_next_step" in audit("writes", "--json", home=home)
        assert "matches the logged digest" in audit("reconstruct", read["tool_call_id"], home=home)
        audit("export", "--bundle", tmp_path / "bundle.zip", home=home)
        replayed = run(sys.executable, "-c", REPLAY, home, home=home)
        assert replayed.returncode == 0, replayed.stderr


@pytest.mark.parametrize("left_out", [(), ("*-shm",)], ids=["wal and shm", "wal alone"])
def test_the_entries_in_a_leftover_wal_count(home, tmp_path, left_out):
    with closing(sqlite3.connect(home / "audit.db", isolation_level=None)) as db:
        add_entries(db, 4)
        killed = shutil.copytree(home, tmp_path / "killed", ignore=shutil.ignore_patterns(*left_out))
    with read_only(killed):
        assert "Intact: 10 entries" in audit("verify", home=killed)
        (killed / "audit.db-wal").chmod(0)
        assert_one_line(run(*COMMAND, "audit", "verify", home=killed), "audit.db-wal", "Permission denied")


def test_a_reader_without_locks_says_so_when_the_owner_writes(home):
    command = [*BOUND_BY_PERMISSIONS, sys.executable, "-c", READ_TWICE, home / "audit.db"]
    with read_only(home):
        reader = subprocess.Popen(command, text=True, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE))
        assert reader.stdout.readline() == "6\n"
    with closing(sqlite3.connect(home / "audit.db", isolation_level=None)) as db:
        add_entries(db, 1)
        assert "changed while it was read" in reader.communicate("\n")[1]

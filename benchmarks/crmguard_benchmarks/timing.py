"""Times whole commands, and prints each figure beside its target."""

import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

COMMAND = [sys.executable, "-m", "crmguard_simulator"]


class Figure(NamedTuple):
    name: str
    value: float
    at_most: float
    unit: str


def timed(home: Path, *arguments: str) -> tuple[float, float]:
    """The seconds that a command takes, and its peak memory in MB."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen([*COMMAND, "--home", str(home), *arguments], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
    if process.returncode:
        raise SystemExit(f"crmguard {' '.join(arguments)} failed")
    return time.perf_counter() - started, peak / 1e6


def report(figures: Iterable[Figure]) -> None:
    missed = False
    for name, value, at_most, unit in figures:
        missed |= value > at_most
        verdict = "MISSED" if value > at_most else "met"
        print(f"{name:<66}{value:>8.2f} {unit:<3} at most {at_most:<5g} {verdict}", flush=True)
    sys.exit(missed)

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
    target: float | None
    unit: str
    at_least: bool = False
    """Whether the target is a floor. Otherwise it is a ceiling."""

    @property
    def missed(self) -> bool:
        if self.target is None:
            return False
        return self.value < self.target if self.at_least else self.value > self.target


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
    for figure in figures:
        missed |= figure.missed
        line = f"{figure.name:<66}{figure.value:>8.2f} {figure.unit:<3}"
        if figure.target is not None:
            bound = "at least" if figure.at_least else "at most"
            line += f" {bound:<8} {figure.target:<5g} {'MISSED' if figure.missed else 'met'}"
        print(line.rstrip(), flush=True)
    sys.exit(missed)

"""Runs each `$` line of the README and the teacher's guide, in order, on a terminal."""

import os
import re
import select
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import ROOT, environment

pytestmark = pytest.mark.system
FULL_SCREEN = b"\x1b[?1049h"


def on_a_terminal(command, folder, variables):
    """It quits any full-screen view that opens."""
    ours, theirs = os.openpty()
    printed, deadline = b"", time.monotonic() + 900
    with subprocess.Popen(
        command, shell=True, cwd=folder, env=variables, stdin=theirs, stdout=theirs, stderr=theirs
    ) as process:
        while process.poll() is None and time.monotonic() < deadline:
            if select.select([ours], [], [], 1)[0]:
                printed += os.read(ours, 65536)
            if b"Quit" in printed.partition(FULL_SCREEN)[2] or b"Press a key" in printed:
                os.write(ours, b"q")
        process.kill()
    os.close(ours)
    os.close(theirs)
    assert (process.returncode, b"Traceback" in printed) == (0, False), (command, printed[-2000:])


@pytest.mark.parametrize("page", ["README.md", "docs/teaching.md"])
def test_the_printed_commands_work(page, tmp_path):
    folder = tmp_path / "clone"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = environment(tmp_path / "home", PATH=path, TERM="xterm-256color")
    commands = re.findall(r"^\$ (.+?)(?: +#.*)?$", (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE)
    assert len(commands) > 5
    for command in commands:
        if command.startswith("cd "):
            folder /= command[3:]
        else:
            on_a_terminal(command, folder, variables)

"""The README's test command for Windows must get as far as running tests."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.support import ROOT


def collect(*arguments, folder):
    command = [sys.executable, "-m", "pytest", "-p", "tests.without_posix", "--collect-only", "--quiet"]
    command += ["-p", "no:cacheprovider", "--import-mode=importlib", "--rootdir", folder, *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")


def test_the_readmes_command_collects_every_test_without_what_only_posix_has():
    [arguments] = re.findall(r"^pytest (.+)$", (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE)
    collected = collect(*shlex.split(arguments), folder=ROOT)
    assert collected.returncode == 0, collected.stdout[-3000:]
    assert "tests/server/test_gate.py::" in collected.stdout


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("import pty", "No module named 'pty'"),
        ("import os; os.geteuid()", "no attribute 'geteuid'"),
        ("from signal import SIGKILL", "cannot import name 'SIGKILL'"),
    ],
)
def test_a_test_file_that_needs_posix_to_load_would_be_caught(tmp_path, line, error):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "test_sample.py").write_text(line)
    assert error in collect("-p", "no:locust", tmp_path / "tests", folder=tmp_path).stdout

"""Ctrl-C and a closed terminal, which both signal a command's whole process group."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import psutil
import pytest

from crmguard_server.audit import checkpoints
from crmguard_server.config.home import CHECKPOINTS, Home, read_json
from tests.deployed import Served, has_ended
from tests.support import COMMAND, DEAL, crmguard, entries_of, environment, eventually, http

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGHUP and no process groups")
UP, SERVE = ["up", "--port", "0", "--json"], ["serve", "read", "--port", "0"]
WORKERS = [*SERVE, "--workers", "2"]


@pytest.fixture
def home(tmp_path):
    crmguard("seed", "--deals", 100, home=tmp_path)
    return Home(tmp_path)


@contextmanager
def job(home, arguments, before=(), **streams):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    command = [*before, *COMMAND, *arguments]
    with subprocess.Popen(command, env=environment(home.path), start_new_session=True, text=True, **streams) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def read_server(home, process, arguments):
    if arguments is UP:
        eventually(home.stack.exists, seconds=90)
        return read_json(home.stack)["read"]
    return f"{Served(process).url}/mcp"


def leftovers(home):
    return [*home.path.rglob("*-wal"), *home.path.rglob("stack.json")]


@pytest.mark.parametrize("arguments", [UP, SERVE, WORKERS], ids=["up", "serve", "workers"])
def test_a_hangup_signs_the_log_and_leaves_nothing_behind(home, arguments):
    with job(home, arguments) as process:
        assert http.post(read_server(home, process, arguments), json={"deal_id": DEAL}).status_code == 401
        children = family(process)
        os.killpg(process.pid, signal.SIGHUP)
        assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
        eventually(lambda: all(map(has_ended, children)))
    assert leftovers(home) == []
    assert max(each.seq for each in checkpoints.read(home.path / CHECKPOINTS)) == len(entries_of(home, {})) == 1


def test_a_command_that_draws_on_a_closed_terminal_still_ends_in_order(home):
    window, terminal = os.openpty()
    with job(home, ["run", "summary"], stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        eventually(lambda: any(home.runs.glob("*/audit.db")), seconds=90)
        os.close(window)
        os.killpg(process.pid, signal.SIGHUP)
        assert process.wait(60) == 130
    assert leftovers(home) == []


@pytest.mark.parametrize("arguments", [UP, SERVE, WORKERS], ids=["up", "serve", "workers"])
def test_under_nohup_a_hangup_changes_nothing(home, arguments):
    with job(home, arguments, before=["nohup"]) as process:
        url = read_server(home, process, arguments)
        assert http.post(url, json={}).status_code == 401
        os.killpg(process.pid, signal.SIGHUP)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(2)
        assert http.post(url, json={}).status_code == 401


def is_importing(process):
    """A child has got far enough for Python to turn Ctrl-C into a traceback."""
    with suppress(psutil.Error):
        return any(child.cpu_times().user > 0.05 for child in family(process))


@pytest.mark.parametrize("arguments", [UP, WORKERS, ["run", "summary"], ["demo"]], ids=["up", "workers", "run", "demo"])
def test_ctrl_c_while_the_services_start_prints_nothing(home, arguments):
    with job(home, arguments) as process:
        eventually(lambda: is_importing(process), seconds=90)
        os.killpg(process.pid, signal.SIGINT)
        printed = process.communicate(timeout=90)[1]
    assert [line for line in printed.splitlines() if line and not line.startswith("Serving")] == []
    assert (process.returncode in (0, 130), leftovers(home)) == (True, [])


def test_an_agent_that_is_stopped_in_the_middle_of_a_sign_in_causes_no_traceback(home):
    with job(home, UP) as process:
        read_server(home, process, UP)
        issuer = read_json(home.stack)["issuer"]
        with socket.create_connection(("127.0.0.1", urlsplit(issuer).port), 30) as agent:
            headers = "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 9\r\nExpect: 100-continue"
            agent.sendall(f"POST /token HTTP/1.1\r\nHost: 127.0.0.1\r\n{headers}\r\n\r\n".encode())
            assert b"100 Continue" in agent.recv(100)
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60)[1] == ""

"""Starts programs that listen on loopback, and stops them all together."""

import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urljoin

import click
import httpx2

from examples.tryton.install import HERE, environment

START_SECONDS = 90


def free_addresses(count: int) -> list[str]:
    with ExitStack() as held:
        listeners = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"http://127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]


class Programs:
    """Each program's output goes to NAME.log in the folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._http = httpx2.Client(timeout=2, trust_env=False)
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, command: Sequence[str | Path], variables: dict[str, str]) -> None:
        with (self._folder / f"{name}.log").open("ab") as log:
            self._running[name] = subprocess.Popen(
                [sys.executable, "-I", HERE / "tether.py", *command],
                env=environment(variables),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C reaches the launcher alone, which then stops these
            )

    def check(self) -> None:
        for name, program in self._running.items():
            if program.poll() is not None:
                said = (self._folder / f"{name}.log").read_text(errors="replace")[-2000:]
                raise click.ClickException(f"The program '{name}' has stopped. Its log ends:\n{said}")

    def wait_for(self, url: str) -> None:
        """Until it gives any answer. A program may take its port, and still fail to start."""
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            self.check()
            with suppress(httpx2.TransportError):
                self._http.get(urljoin(url, "/"))
                return
            time.sleep(0.1)
        raise click.ClickException(f"Nothing answers at {url} after {START_SECONDS} s. See the logs in {self._folder}.")

    def close(self) -> None:
        self._http.close()
        for program in self._running.values():
            assert program.stdin is not None
            program.stdin.close()
        for program in self._running.values():
            program.wait()

"""Installs and starts the peers. They live in the home, outside crmguard's own dependencies."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from crmguard_server.runtime.serving import listen

PEERS = Path(__file__).with_name("peers")
FASTMCP = "fastmcp>=4.2,<4.3"
NPM_PACKAGES = ("@modelcontextprotocol/server@2.6", "@modelcontextprotocol/node@2", "zod@4")


class Missing(Exception):
    """Why a peer cannot take part."""


def _install(folder: Path, *commands: list[str]) -> None:
    if not (folder / "installed").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for command in commands:
            if subprocess.run(command, capture_output=True, check=False).returncode:
                raise Missing(f"`{Path(command[0]).name} {' '.join(command[1:4])} …` failed. Is there a network?")
        (folder / "installed").touch()


def _fastmcp(folder: Path) -> list[str]:
    python = str(folder / ("Scripts" if sys.platform == "win32" else "bin") / "python")
    _install(folder, [sys.executable, "-m", "venv", str(folder)], [python, "-m", "pip", "install", FASTMCP])
    return [python, str(PEERS / "fast_mcp.py"), "{port}"]


def _typescript(folder: Path) -> list[str]:
    if not ((node := shutil.which("node")) and (npm := shutil.which("npm"))):
        raise Missing("Node.js is not on the PATH.")
    _install(folder, [npm, "install", "--ignore-scripts", "--prefix", str(folder), *NPM_PACKAGES])
    return [node, str(shutil.copy(PEERS / "typescript.mjs", folder)), "{port}"]


def node_version() -> str:
    return subprocess.check_output(["node", "--version"], text=True).strip().removeprefix("v")


RIVALS: dict[str, Callable[[Path], list[str]]] = {
    "python-sdk": lambda _: [sys.executable, str(PEERS / "python_sdk.py"), "{port}"],
    "python-sdk-tuned": lambda _: [sys.executable, str(PEERS / "python_sdk.py"), "{port}", "tuned"],
    "fastmcp": _fastmcp,
    "typescript-sdk": _typescript,
}


@contextmanager
def started(command: list[str], crm_url: str, crm_token: str) -> Iterator[tuple[str, int]]:
    """Its URL and process id. What it logs is thrown away, which flatters it."""
    with listen(0) as free:
        port = free.getsockname()[1]
    variables = os.environ | {
        "CRM_URL": crm_url,
        "CRM_TOKEN": crm_token,
        "NO_PROXY": "*",
        "FASTMCP_CHECK_FOR_UPDATES": "off",
    }
    arguments = [each.replace("{port}", str(port)) for each in command]
    with subprocess.Popen(arguments, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 60
            while not _answers(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise Missing("it did not start.")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/mcp", process.pid
        finally:
            process.kill()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

"""Drives a real client in a process of its own, and plays the person whenever it opens a browser."""

import asyncio
import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from crmguard_agent.sign_in import walk_pages
from tests.support import TOOLS

PYTHON_HOST = Path(__file__).with_name("python_host.py")


class Host:
    def __init__(self, process, login):
        self._process, self._login = process, login
        self.sign_ins, self.tokens = 0, None

    def open(self, **server):
        """Returns the names of the tools that are listed."""
        self.sign_ins = 0
        return self._ask({"open": server})["tools"]

    def call_at_once(self, *calls):
        answer = self._ask({"calls": [{"name": name, "arguments": arguments} for name, arguments in calls]})
        self.tokens = answer.get("tokens")
        return answer["results"]

    def call(self, tool, /, **arguments):
        return self.call_at_once((tool, arguments))[0]

    def _ask(self, order):
        print(json.dumps(order), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, "the client has failed; see its standard error"
        answer = json.loads(line)
        if "sign_in" not in answer:
            return answer
        self.sign_ins += 1
        return self._ask(asyncio.run(walk_pages(self._login, answer["sign_in"])))


@contextmanager
def host(client, scripts, login):
    command = {
        "typescript 1": ["node", scripts / "host.mjs", "1"],
        "typescript 2": ["node", scripts / "host.mjs", "2"],
        "python 1": [TOOLS / "mcp1" / "bin" / "python", PYTHON_HOST],
        "python 2": [sys.executable, PYTHON_HOST],
    }[client]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:
        yield Host(process, login)

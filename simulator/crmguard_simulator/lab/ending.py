"""The last step: `crmguard check`, as it would be run at work, on the server that the student's files make together."""

import asyncio
import os
import subprocess
import sys

from rich.text import Text

from crmguard_agent.sign_in import fetch_tokens
from crmguard_server.commands.terminal import err, out
from crmguard_server.masking.plain_text import plain
from crmguard_simulator.controls import NAIVE
from crmguard_simulator.hosting import Student
from crmguard_simulator.lab.checking import started
from crmguard_simulator.lab.course import HERE
from crmguard_simulator.lab.supervision import PROBLEMS, reports
from crmguard_simulator.lab.workspace import Workspace
from crmguard_simulator.logins import flow_login
from crmguard_simulator.scratch import scratch_stack
from crmguard_simulator.stack import Stack

CALLS = HERE / "take_home" / "calls.toml"
IN_THE_SERVER = (1, 2, 3, 4, 5, 6, 7, 10)
"""Lesson 8 is a gateway in front of it."""
SCOPES = {"read": "crm.deals.read crm.contacts.read", "write": "crm.deals.write crm.contacts.write"}


def examine(workspace: Workspace) -> bool:
    """Prints each command and its report, and returns whether both passed."""
    # Every control is the student's, so the log vouches for none.
    with scratch_stack(workspace.home, NAIVE, student=Student(workspace.path, IN_THE_SERVER)) as stack:
        with err.status("Putting your files together"):
            started(stack)
        passed = [
            _passes(workspace, stack, "read", "--calls", CALLS.name),
            _passes(workspace, stack, "write"),  # none of its tools is called
        ]
    for problem in reports(stack.home, PROBLEMS)[:3]:
        out.print(Text(f"! {plain(problem)}", "red"))
    return all(passed)


def _passes(workspace: Workspace, stack: Stack, server: str, *options: str) -> bool:
    login = flow_login(stack.home, stack.urls["issuer"], "pipeline", "rep")
    token = asyncio.run(fetch_tokens(login, stack.urls[server], SCOPES[server]))["access_token"]
    arguments = ["check", *options, stack.urls[server]]
    out.print(Text(f"Your {server} server", "bold underline"))
    out.print(Text(f"$ MCP_TOKEN=... crmguard {' '.join(arguments)}", "dim"))
    # -P keeps the student's files from being imported in place of a library's.
    command = [sys.executable, "-P", "-m", "crmguard_simulator", *arguments]
    finished = subprocess.run(command, cwd=workspace.path, env=os.environ | {"MCP_TOKEN": token})
    out.print()
    return finished.returncode == 0

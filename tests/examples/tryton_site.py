"""The example's stack, started by its documented command, and a look into Tryton that bypasses the connector."""

import asyncio
import json
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from functools import cache

import psutil

from crmguard_server.config.home import Home
from examples.tryton.client import access_token
from examples.tryton.connector import encoded
from examples.tryton.install import environment
from examples.tryton.stack import CRMGUARD, DESK_CLIENT, MIA, PIPELINE_CLIENT, Stack
from tests.mcp_client import Mcp
from tests.support import ROOT, bearer, entries_of, http


@contextmanager
def launched(folder, *options):
    command = [sys.executable, "-m", "examples.tryton", "--folder", folder, *options]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as launcher:
        try:
            yield launcher
        finally:
            launcher.terminate()
            launcher.communicate(timeout=60)


def read_until(launcher, words):
    printed = ""
    while words not in printed:
        line = launcher.stdout.readline()
        assert line, f"The command ended early:\n{printed}"
        printed += line
    return printed


def still_running(processes):
    def is_running(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_running, processes))


class TrytonSite:
    def __init__(self, folder, printed):
        self.stack, self.printed, self.home = Stack.running_in(folder), printed, Home(folder / "home")
        self.urls = self.stack.urls
        self.keys = {}
        for name in ("keys.json", "admin-key.json"):
            self.keys |= json.loads((folder / name).read_bytes())
        self.token = cache(self._token)
        self._unused = iter(range(7, 34))

    def _token(self, person, service):
        client = DESK_CLIENT if service == "desk" else PIPELINE_CLIENT
        return asyncio.run(access_token(self.stack, service, client, person))

    def agent(self, person, server, url=None, run_id=None):
        return Mcp(url or self.urls[server], self.token(person, server), run_id=run_id)

    def unused_opportunity(self):
        """One of Ann's that is open, and that no other test has."""
        return next(self._unused)

    def desk(self, person, method, path, **body):
        url = f"{self.urls['desk']}/api/{path}"
        return http.request(method, url, headers=bearer(self.token(person, "desk")), json=body or None)

    def approve(self, proposal, person=MIA):
        path = f"proposals/{proposal['proposal_id']}"
        digest = self.desk(person, "GET", path).json()["digest"]
        self.desk(person, "POST", f"{path}/decision", decision="approve", digest=digest).raise_for_status()

    def rest(self, login, method, path, **body):
        url = f"{self.urls['tryton']}/rest/model/{path}"
        headers = bearer(self.keys[login]) | {"X-Tryton-Context": encoded({"active_test": False})}
        return http.request(method, url, headers=headers, json=body or None)

    def value(self, query, *parameters):
        with closing(sqlite3.connect(self.stack.folder / "crm.sqlite", timeout=30)) as database:
            return database.execute(query, parameters).fetchone()[0]

    def notes_with(self, text):
        return self.value("SELECT count(*) FROM ir_note WHERE message LIKE ?", f"{text}%")

    def state_of(self, opportunity_id):
        return self.value("SELECT state FROM sale_opportunity WHERE id = ?", opportunity_id)

    def entries(self, **wanted):
        return entries_of(self.home, wanted)

    def crmguard(self, *arguments):
        return self.run(CRMGUARD, *arguments)

    def run(self, *command):
        variables = environment(self.stack.variables)
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)


def ticket_for(agent, proposal):
    """The arguments of `proposal_execute`."""
    approval = agent.call("proposal_get", proposal_id=proposal["proposal_id"]).data["approval_token"]
    return {name: proposal[name] for name in ("proposal_id", "idempotency_key")} | {"approval_token": approval}

"""Servers of a test's own, on real sockets."""

import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing, contextmanager
from queue import Queue

from crmguard_server.commands.loading import load_blueprint, load_integration
from crmguard_server.config.home import Home
from crmguard_server.desk.app import open_desk
from crmguard_server.runtime import serving
from crmguard_server.store.postgres.connection import connect
from crmguard_server.transport.app import open_app
from tests.mcp_client import Mcp
from tests.support import COMMAND, bearer, entries_of, environment, http


class Site:
    """The servers and the desk, each in a thread, with a log and settings of their own, before the shared CRM."""

    def __init__(self, company, path, cleanup, **settings):
        self.company, self.home, self._cleanup = company, Home(path), cleanup
        self.settings = company.stack.settings.model_copy(update=settings)
        shutil.copytree(company.home.path / "secrets", path / "secrets", dirs_exist_ok=True)
        self.home.settings.write_text(f'database_url = "{self.settings.database_url}"')
        self._urls = {}

    def url(self, service):
        if service not in self._urls:
            if service == "desk":
                opened = open_desk(load_integration(self.settings), self.settings, self.home)
            else:
                opened = open_app(load_blueprint(service, self.settings), self.settings, self.home)
            self._urls[service] = self._cleanup.enter_context(in_a_thread(opened)) + "/mcp" * (service != "desk")
        return self._urls[service]

    def read(self, flow="summary", person="rep", scope="", **extra):
        return Mcp(self.url("read"), self.company.token(flow, person, "read", scope, **extra))

    def write(self, flow="pipeline", person="rep", scope="", **extra):
        return Mcp(self.url("write"), self.company.token(flow, person, "write", scope, **extra))

    @contextmanager
    def write_process(self, integration="sales"):
        """The write server as a process of its own, which can be killed, and an agent that calls it."""
        names = ("crm_url", "crm_resource", "issuer_url", "write_url")
        urls = {f"CRMGUARD_{name.upper()}": getattr(self.settings, name) for name in names}
        variables = environment(self.home.path, CRMGUARD_CRM_TIMEOUT="1", CRMGUARD_INTEGRATION=integration, **urls)
        command = [*COMMAND, "serve", "write", "--port", "0"]
        with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
            try:
                address = process.stderr.readline().split(" on ")[1].split(". ")[0]
                yield process, Mcp(f"http://{address}/mcp", self.company.token("pipeline", "manager", "write"))
            finally:
                process.kill()

    def desk(self, person, method="GET", path="", **body):
        headers = bearer(self.company.token(None, person, "desk"))
        return http.request(method, f"{self.url('desk')}/api/proposals{path}", json=body or None, headers=headers)

    def decide(self, person, proposal, decision="approve", **more):
        path = f"/{proposal['proposal_id']}"
        digest = self.desk(person, path=path).json().get("digest", "unseen")
        return self.desk(person, "POST", f"{path}/decision", **{"decision": decision, "digest": digest} | more)

    def approved(self, agent, proposal, approver="rep"):
        """The arguments for `proposal_execute`."""
        self.decide(approver, proposal).raise_for_status()
        found = agent.call("proposal_get", proposal_id=proposal["proposal_id"]).data
        return {name: found[name] for name in ("proposal_id", "approval_token", "idempotency_key")}

    def log(self, **wanted):
        return entries_of(self.home, wanted)

    def database(self):
        """A connection with the servers' own rights."""
        if self.settings.database_url:
            return closing(connect(self.settings.database_url))
        return closing(sqlite3.connect(self.home.state, isolation_level=None))

    def log_bytes(self):
        if self.settings.database_url:
            with self.database() as db:
                tables = ("entries", "runs", "derived_runs", "spending", "proposals", "changes", "deliveries")
                return repr([db.execute(f"SELECT * FROM {table}").fetchall() for table in tables]).encode()
        return b"".join(path.read_bytes() for path in self.home.path.glob("audit.db*"))


@contextmanager
def in_a_thread(opened):
    started = Queue()
    with serving.listen(0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=serving.serve, args=(opened, [listener], started.put))
        thread.start()
        server = started.get(timeout=30)
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()

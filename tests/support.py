"""Plain HTTP clients and servers for the tests. Nothing here bypasses a socket."""

import asyncio
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue

import httpx2

from crmguard_agent.sign_in import fetch_tokens
from crmguard_server import serving
from crmguard_server.app import open_app
from crmguard_server.audit.reader import Log
from crmguard_server.desk.app import open_desk
from crmguard_server.home import Home
from crmguard_server.instances import INSTANCES
from crmguard_server.postgres.connection import connect
from crmguard_simulator.logins import flow_login, personal_login

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / ".tools"
DEAL = 4821
MODERN = "2026-07-28"
NO_LIMITS = {"rate_limit": 10**6, "row_budget": 10**9, "write_budget": 10**9}
COMMAND = [sys.executable, "-m", "crmguard_simulator"]
http = httpx2.Client(trust_env=False, timeout=30)


def environment(home, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CRMGUARD_")}
    return inherited | {"CRMGUARD_HOME": str(home), "COLUMNS": "80"} | variables


def crmguard(*arguments, home, **variables):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(home, **variables), capture_output=True, encoding="utf-8", timeout=300
    )


def tamper(log, *statements):
    """As somebody with write access to the file would."""
    with closing(sqlite3.connect(log)) as db:
        db.executescript("DROP TRIGGER IF EXISTS entries_no_update; DROP TRIGGER IF EXISTS entries_no_delete")
        db.executescript(";".join(statements))


def assert_one_line(finished, *words):
    assert finished.returncode != 0
    [line] = finished.stderr.splitlines()
    assert all(word in line for word in words), line


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def at_once(count, action):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(lambda _: action(), range(count)))


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def entries_of(home, wanted):
    with closing(Log(home.state, home.database_url)) as log:
        return [entry for entry in map(asdict, log.entries()) if wanted.items() <= entry.items()]


class Company:
    """A running stack's CRM and issuer."""

    def __init__(self, stack):
        self.stack, self.urls, self.home = stack, stack.urls, stack.home
        self.token = cache(lambda *arguments, **extra: self.sign_in(*arguments, **extra)["access_token"])

    def login(self, flow, person, service="read"):
        if flow:
            return flow_login(self.home, self.urls["issuer"], flow, person)
        return personal_login(self.home, self.urls["issuer"], service, person)

    def sign_in(self, flow="summary", person="rep", service="read", scope="", **extra):
        with ThreadPoolExecutor(1) as thread:  # the caller may have a loop of its own
            work = fetch_tokens(self.login(flow, person, service), self.urls[service], scope, **extra)
            return thread.submit(asyncio.run, work).result()

    def post_token(self, client, **form):
        known = self.home.secrets("agent") | {
            f"{name}-server": self.home.secrets(name)["client_secret"] for name in ("read", "write", "desk")
        }
        return http.post(f"{self.urls['issuer']}/token", data=form, auth=(client, known[client]))

    def exchange(self, server, token, **form):
        return self.post_token(
            server,
            grant_type="urn:ietf:params:oauth:grant-type:token-exchange",
            subject_token=token,
            subject_token_type="urn:ietf:params:oauth:token-type:access_token",
            **form,
        )

    def crm(self, method, path, person="admin", token=None, headers=None, params=None, **body):
        headers = bearer(token or self.token(None, person, "crm")) | (headers or {})
        return http.request(method, self.urls["crm"] + path, json=body or None, headers=headers, params=params)

    def edit(self, method, path, person="admin", **body):
        return self.crm(method, path, person, **body).raise_for_status().json()

    def deal(self, deal_id=DEAL):
        return self.edit("GET", f"/deals/{deal_id}")

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(self.stack.company.crm_database, isolation_level=None, timeout=10)) as db:
            db.row_factory = sqlite3.Row
            return db.execute(statement, parameters).fetchall()

    def log(self, **wanted):
        return entries_of(self.home, wanted)

    def value(self, statement, *parameters):
        return self.sql(statement, *parameters)[0][0]


@dataclass
class Answer:
    response: httpx2.Response

    @property
    def result(self):
        return self.response.json()["result"]

    @property
    def data(self):
        assert not self.result.get("isError"), self.text
        return self.result["structuredContent"]

    @property
    def text(self):
        return self.result["content"][0]["text"]

    @property
    def error(self):
        return self.result["_meta"]["dev.crmguard/error"] if self.result.get("isError") else {}

    @property
    def code(self):
        return self.error.get("code")


@dataclass
class Mcp:
    url: str
    token: str
    version: str = MODERN
    run_id: str | None = None

    def send(self, method, params=None, headers=None):
        meta = {"dev.crmguard/run_id": self.run_id} if self.run_id else {}
        sent = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": self.version}
        if self.version == MODERN:
            meta |= {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": {},
            }
            name = (params or {}).get("name") or (params or {}).get("uri")
            sent |= {"Mcp-Method": method} | ({"Mcp-Name": name} if name else {})
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"_meta": meta} | (params or {})}
        sent |= {"Content-Type": "application/json"} | (bearer(self.token) if self.token else {}) | (headers or {})
        return Answer(http.post(self.url, content=json.dumps(body), headers=sent))

    def call(self, tool, /, **arguments):
        return self.send("tools/call", {"name": tool, "arguments": arguments})

    def tools(self):
        return {tool["name"]: tool for tool in self.send("tools/list").result["tools"]}

    def pages(self, tool, /, **arguments):
        answer = self.call(tool, **arguments)
        cursor = answer.error.get("cursor")
        if not cursor:
            yield answer
            cursor = None if answer.code else answer.data["next_cursor"]
        while cursor:
            yield (answer := self.call(tool, **arguments, cursor=cursor))
            cursor = answer.data["next_cursor"]

    def rows(self, tool, /, **arguments):
        return [row for page in self.pages(tool, **arguments) for row in page.data["items"]]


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
                opened = open_desk(self.settings, self.home)
            else:
                opened = open_app(INSTANCES[service], self.settings, self.home)
            self._urls[service] = self._cleanup.enter_context(in_a_thread(opened)) + "/mcp" * (service != "desk")
        return self._urls[service]

    def read(self, flow="summary", person="rep", scope="", **extra):
        return Mcp(self.url("read"), self.company.token(flow, person, "read", scope, **extra))

    def write(self, flow="pipeline", person="rep", scope="", **extra):
        return Mcp(self.url("write"), self.company.token(flow, person, "write", scope, **extra))

    @contextmanager
    def write_process(self):
        """The write server as a process of its own, which can be killed, and an agent that calls it."""
        names = ("crm_url", "crm_resource", "issuer_url", "write_url")
        urls = {f"CRMGUARD_{name.upper()}": getattr(self.settings, name) for name in names}
        variables = environment(self.home.path, CRMGUARD_CRM_TIMEOUT="1", **urls)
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
                tables = ("entries", "runs", "derived_runs", "spending", "proposals", "changes")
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


@contextmanager
def go_between(target, meddle):
    """A proxy for `target`. `meddle(request, forward)` returns a response, or `None` to drop the connection."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = httpx2.Request(self.command, target + self.path, headers=dict(self.headers), content=body)
            if (response := meddle(request, lambda: http.send(request))) is not None:
                self.send_response(response.status_code)
                for name, value in response.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(response.content)

        do_GET = do_POST = do_PATCH = do_DELETE = handle_any  # noqa: N815

        def log_message(self, *arguments):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

        def handle_error(self, request, client_address):
            """The other side is often killed in mid-request."""

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

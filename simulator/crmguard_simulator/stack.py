"""Starts the services of one home, each in its own process, and leaves none behind."""

import http.client
import multiprocessing
import secrets
import socket
from collections.abc import Collection
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple, Self

from crmguard_mockcrm.seeding.recipe import Recipe
from crmguard_server.config.home import SERVICES, Home, SetupError, write_json
from crmguard_server.config.settings import Settings
from crmguard_server.runtime.serving import STOP_SECONDS, listen
from crmguard_server.runtime.stopping import sheltering_children, uninterrupted
from crmguard_simulator.company import Company
from crmguard_simulator.controls import HARDENED, in_order
from crmguard_simulator.hosting import Plan, Student, host
from crmguard_simulator.running_stack import admin_key_file, variables_to_load

START_SECONDS = 60


class Child(NamedTuple):
    process: BaseProcess
    pipe: Connection
    services: list[str]
    changed_settings: dict[str, object]


@dataclass
class Stack:
    """Entering it starts the processes; `ready()` waits until each answers."""

    home: Home
    settings: Settings
    port: int = 0
    """The first of five in a row; 0 takes free ones."""
    without: frozenset[str] = HARDENED
    skip: Collection[str] = ()
    """Services that nothing will call, and that need not start."""
    proxied: Collection[str] = ()
    """Services that listen on a port of their own. The caller serves their URLs, on the sockets in `fronts`."""
    recipe: Recipe = field(default_factory=Recipe)
    """For a home that has no data yet."""
    student: Student | None = None
    start_method: str = "spawn"
    """The default works on Windows, macOS and Linux alike."""

    def __post_init__(self) -> None:
        self.company = Company(self.home)
        self.urls: dict[str, str] = {}
        self.fronts: dict[str, socket.socket] = {}
        self.ports: dict[str, int] = {}
        """Where each service itself listens."""
        self.children: dict[str, Child] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if self.without and self.settings.integration != "sales":
            raise SetupError("Only the integration `sales` can be weakened. Leave out --naive and --without.")
        with ExitStack() as cleanup:
            cleanup.enter_context(self.company.in_use())
            if self.home.stack.exists() and not self.home.stack_urls():
                raise SetupError(f"{self.home.stack} was not written by crmguard. Move it, or pass another --home.")
            self._remove_notes()
            ports = {name: self.port and self.port + offset for offset, name in enumerate(SERVICES)}
            # Bound here and handed over, so that no other program can take a port in between.
            listeners = {name: cleanup.enter_context(listen(port)) for name, port in ports.items()}
            self._make_plan(listeners)
            for name in self.proxied:
                self.fronts[name], listeners[name] = listeners[name], cleanup.enter_context(listen(0))
            self.ports = {name: listener.getsockname()[1] for name, listener in listeners.items()}
            cleanup.callback(self._stop_all)
            self._prepare_data()
            for services in self._processes():
                self._start({name: listeners[name] for name in services if name not in self.skip})
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def ready(self) -> Self:
        for name in self.children:
            self._await_answer(name)
        pids = {name: child.process.pid for name, child in self.children.items()}
        if self._plan.admin_key:
            write_json(admin_key_file(self.home), {"key": self._plan.admin_key})
        about = {"pids": pids, "without": in_order(self.without)}
        write_json(self.home.stack, self.urls | about | {"variables": variables_to_load(self.settings.integration)})
        return self

    def stop(self, service: str, seconds: float = STOP_SECONDS + 5) -> None:
        child = self.children[service]
        child.pipe.close()
        child.process.join(seconds)
        child.process.kill()
        child.process.join()

    def restart(self, service: str, **settings: object) -> None:
        """On the same port, with these settings changed."""
        self.stop(service)
        services = self.children[service].services
        self._start({name: listen(self.ports[name]) for name in services}, **settings)
        self.ready()

    def _processes(self) -> list[list[str]]:
        """Which services share a process."""
        if self.settings.integration != "sales":  # so that a system which lives in memory is the same one for all
            return [["read", "write", "desk"], ["crm"], ["issuer"]]
        if "split" in self.without:
            return [["read", "write"], ["crm"], ["issuer"], ["desk"]]
        return [["read"], ["write"], ["crm"], ["issuer"], ["desk"]]

    def _make_plan(self, listeners: dict[str, socket.socket]) -> None:
        for name, listener in listeners.items():
            path = "/mcp" if name in ("read", "write") else ""
            self.urls[name] = f"http://127.0.0.1:{listener.getsockname()[1]}{path}"
        self.settings = self.settings.model_copy(update={f"{name}_url": url for name, url in self.urls.items()})
        admin_key = secrets.token_urlsafe(32) if "identity" in self.without else None
        self._plan = Plan(self.home, self.settings.model_dump(), self.without, admin_key, self.student)

    def _prepare_data(self) -> None:
        with uninterrupted():
            from crmguard_mockcrm import schema
            from crmguard_mockcrm.database import migrate
            from crmguard_mockcrm.issuer import store

            self.company.provision()
        self.company.finish_seeding(self.settings.database_url)
        if not self.company.crm_database.exists():
            self.company.seed(self.recipe, database_url=self.settings.database_url)
        migrate(self.company.crm_database, schema.migrations)
        migrate(self.company.issuer_database, store.migrations)

    def _start(self, listeners: dict[str, socket.socket], **settings: object) -> None:
        if not listeners:
            return
        context: Any = multiprocessing.get_context(self.start_method)
        ours, theirs = context.Pipe()
        plan = replace(self._plan, settings=self._plan.settings | settings)
        process = context.Process(target=host, args=(plan, listeners, theirs))
        with uninterrupted():
            with sheltering_children():
                process.start()
            theirs.close()
            for name, listener in listeners.items():
                listener.close()
                self.children[name] = Child(process, ours, list(listeners), settings)

    def _await_answer(self, service: str) -> None:
        """The socket already listens, so this request waits until the service takes it, or dies."""
        with (
            closing(http.client.HTTPConnection("127.0.0.1", self.ports[service], timeout=START_SECONDS)) as probe,
            suppress(OSError, http.client.HTTPException),
        ):
            probe.request("GET", "/healthz")
            with probe.getresponse() as response:
                if response.status == 200:
                    return
        pipe = self.children[service].pipe
        with suppress(EOFError, OSError):
            if pipe.poll(2):
                raise SetupError(pipe.recv())
        raise SetupError(f"The {service} service did not start. Its own messages, if it had any, are above.")

    def _remove_notes(self) -> None:
        """Those that tell other commands of a running stack."""
        self.home.stack.unlink(missing_ok=True)
        admin_key_file(self.home).unlink(missing_ok=True)

    def _stop_all(self) -> None:
        """The servers stop first, since their calls in flight still need the CRM and the issuer."""
        with uninterrupted():
            self._remove_notes()
            for group in (("read", "write", "desk"), ("crm", "issuer")):
                started = [name for name in group if name in self.children]
                for name in started:
                    self.children[name].pipe.close()
                for name in started:
                    self.stop(name)

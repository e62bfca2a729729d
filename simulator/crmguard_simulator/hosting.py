"""What runs inside each of a stack's processes."""

import os
import signal
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from crmguard_server.config.home import SERVICES, Home
from crmguard_server.runtime import serving
from crmguard_server.runtime.event_loop import choose_event_loop
from crmguard_simulator.company import Company, public_keys

if TYPE_CHECKING:
    from crmguard_mockcrm.key_set import KeySet


class Student(NamedTuple):
    """In a lab, each of these lessons' files from this workspace takes the place of one of the server's pieces."""

    workspace: Path
    lessons: tuple[int, ...]


@dataclass(frozen=True)
class Plan:
    home: Home
    settings: dict[str, Any]
    without: frozenset[str]
    admin_key: str | None = field(repr=False)
    """The proof of concept's key to the whole CRM. It exists only in a stack without `identity`."""
    student: Student | None

    @property
    def urls(self) -> dict[str, str]:
        return {name: self.settings[f"{name}_url"] for name in SERVICES}


def host(plan: Plan, listeners: dict[str, socket.socket], launcher: Connection) -> None:
    """Serve until the launcher's end of the pipe closes, which it does however the launcher ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # until the server takes it over
    started: SimpleQueue[uvicorn.Server] = SimpleQueue()

    def follow_launcher() -> None:
        with suppress(EOFError, OSError):
            launcher.recv()
        threading.Timer(serving.STOP_SECONDS + 2, os._exit, [0]).start()
        # A service that is still starting finishes that first, so that it can close in order.
        started.get().should_exit = True

    threading.Thread(target=follow_launcher, daemon=True).start()
    choose_event_loop(plan.settings["database_url"])
    try:
        opened = serving.closing_in_turn(_open(plan, listeners), plan.home)
        serving.serve(opened, list(listeners.values()), started.put)
    except click.ClickException as error:
        with suppress(OSError):  # the launcher may have stopped listening
            launcher.send(error.message)
    os._exit(0)  # everything is closed, and taking the interpreter apart would keep the launcher waiting


@asynccontextmanager
async def _open(plan: Plan, listeners: dict[str, socket.socket]) -> AsyncIterator[ASGIApp]:
    async with AsyncExitStack() as opened:
        apps = {each.getsockname()[1]: await _app(name, plan, opened) for name, each in listeners.items()}

        async def by_port(scope: Scope, receive: Receive, send: Send) -> None:
            await apps[scope["server"][1]](scope, receive, send)

        yield by_port


async def _app(service: str, plan: Plan, opened: AsyncExitStack) -> ASGIApp:
    """Each process imports its own service only, and loads only that service's secrets."""
    company, urls = Company(plan.home), plan.urls
    if service == "crm":
        from crmguard_mockcrm.api import access, app

        crm = access.Crm(company.crm_database, urls["crm"], urls["issuer"], _key_set(plan), plan.admin_key)
        opened.callback(crm.db.close)
        return app.create_app(crm)
    if service == "issuer":
        from crmguard_mockcrm.issuer.app import create_app
        from crmguard_mockcrm.issuer.authority import Policy
        from crmguard_mockcrm.issuer.tokens import Signer

        ttl = _token_ttl(plan)
        if plan.student and "expiry" in plan.without:
            from crmguard_simulator.lab.assembly import token_seconds

            ttl = token_seconds(plan.student, plan.home)
        policy = Policy(
            urls["issuer"],
            urls,
            ttl,
            trusting_exchange="split" in plan.without,
            weakened=bool(plan.without),
            allowed_origins=tuple(plan.settings["allowed_origins"]),
        )
        secrets = company.follow_secrets("issuer")
        signer = Signer(policy.url, lambda: secrets()["private_key"], _key_set(plan))
        issuer = create_app(policy, company.issuer_database, signer, company.crm_database)
        opened.callback(issuer.state.authority.store.db.close)
        opened.callback(issuer.state.authority.directory.db.close)
        return issuer

    from crmguard_server.config.settings import Settings

    settings = Settings.model_construct(**plan.settings)
    if service == "desk":
        from crmguard_server.commands.loading import load_integration
        from crmguard_server.desk.app import open_desk

        return await opened.enter_async_context(open_desk(load_integration(settings), settings, plan.home))

    if plan.student:
        from crmguard_simulator.lab.assembly import open_students_server

        return await opened.enter_async_context(open_students_server(service, settings, plan))

    from crmguard_server.commands.loading import load_blueprint
    from crmguard_server.transport.app import open_app
    from crmguard_simulator.weakened.servers import weaken

    if plan.without:
        blueprint, settings = weaken(service, settings, plan.without, plan.admin_key)
    else:
        blueprint = load_blueprint(service, settings)
    return await opened.enter_async_context(open_app(blueprint, settings, plan.home))


def _token_ttl(plan: Plan) -> int | None:
    return None if "expiry" in plan.without else plan.settings["token_ttl"]


def _key_set(plan: Plan) -> "KeySet":
    """The CRM's file holds only public keys. The issuer publishes from it too, so the two cannot disagree."""
    from crmguard_mockcrm.key_set import KeySet

    secrets = Company(plan.home).follow_secrets("crm")
    return KeySet(lambda: public_keys(secrets()), _token_ttl(plan))

"""One request on its way through the guards, and the things that every request of a server shares."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from pydantic_core import to_json

from crmguard_server.crm import Crm
from crmguard_server.foundation import Foundation
from crmguard_server.tracing import trace_headers

if TYPE_CHECKING:
    from pydantic import BaseModel

    from crmguard_server.credentials import Credential
    from crmguard_server.issuer import Issuer
    from crmguard_server.records import Page, Record, Report, Window
    from crmguard_server.refusal import Refusal
    from crmguard_server.settings import Settings
    from crmguard_server.state.sql import Transaction
    from crmguard_server.throttle import Throttle
    from crmguard_server.tokens import Caller
    from crmguard_server.tools.tool import Tool
    from crmguard_server.writes.operation import Operation

Guard = Callable[["Call"], Awaitable[None]]
"""Does one step of a call, or raises a `Refusal`."""


@dataclass(frozen=True)
class Blueprint:
    """What one server is made of. `instances.py` has the two real ones."""

    name: str
    tools: Sequence[Tool]
    token_guards: Sequence[Guard]
    """Run for every request."""
    guards: Sequence[Guard]
    """Run for every tool call."""
    credential: Callable[[Issuer, str], Credential]
    secrets: str
    """Whose file in the home's `secrets` folder it loads."""
    starting_scope: str
    controls: Sequence[str]
    """What the audit log says that this server has. It switches nothing."""
    unlisted: Sequence[Tool] = ()
    """Those that stand behind a resource or a prompt, and cannot be called by name."""
    chores: Sequence[Callable[[Services], Awaitable[None]]] = ()
    """Run every second."""


@dataclass(frozen=True)
class Services(Foundation):
    blueprint: Blueprint
    credential: Credential
    throttle: Throttle
    tools: dict[str, Tool]
    turns: WeakValueDictionary[Hashable, asyncio.Lock] = field(default_factory=WeakValueDictionary)
    started: float = field(default_factory=time.time)

    @property
    def url(self) -> str:
        return self.settings.url_of(self.blueprint.name)


@dataclass(slots=True)
class Reply:
    content: dict[str, Any]
    records: list[Record]
    """Those that `content` was made from."""
    masked_fields: set[str]
    text: str = field(init=False)
    """`content` as JSON, so that the two channels of a result cannot differ."""

    def __post_init__(self) -> None:
        self.text = to_json(self.content).decode()


@dataclass
class Call:
    """The fields are in the order in which they are filled in."""

    services: Services
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    started: float = field(default_factory=time.time)

    # What the request says of itself. None of it is trusted.
    method: object = None
    protocol_version: object = None
    meta: Any = None
    tool_name: object = None
    raw_arguments: object = None
    can_ask: Callable[[], bool] = bool
    """Whether the client has declared that it can put a question to the person."""
    listed_flow: str | None = None
    """Over stdio with the issuer away, whose tools to list. No call is ever allowed on it."""

    # Each is absent until a guard has set it, so a guard that is run too early fails closed.
    caller: Caller = field(init=False)
    tool: Tool = field(init=False)
    arguments: BaseModel = field(init=False)
    window: Window = field(init=False)
    found: Record | Page | Report | Operation | dict[str, Any] = field(init=False)
    reply: Reply = field(init=False)

    repeats: str | None = None
    """The change that this call asks for a second time."""
    supersedes: str | None = None
    """An identical change that no longer stands, so that this call makes a new one."""
    refusal: Refusal | None = None
    effects: list[Callable[[Transaction], object]] = field(default_factory=list)
    """Changes to the server's state that commit together with the call's next audit entry. One may still refuse."""
    facts: dict[str, Any] = field(default_factory=dict)
    """More fields for the audit entry."""
    no_crm: Refusal | None = None
    """Raised if the call turns out to need the CRM."""
    on_logged: list[Callable[[], None]] = field(default_factory=list)
    asked_crm: bool = False
    logged: bool = False

    @property
    def settings(self) -> Settings:
        return self.services.settings

    @property
    def crm(self) -> Crm:
        if self.no_crm:
            raise self.no_crm
        self.asked_crm = True
        return Crm(
            self.services.http, self.settings.crm_url, self.services.credential, self.caller, trace_headers(self.meta)
        )

    def commit_effects(self, state: Transaction) -> None:
        while self.effects:
            self.effects.pop(0)(state)

    def login(self, owner_id: str) -> str:
        return self.caller.person if owner_id == "me" else owner_id

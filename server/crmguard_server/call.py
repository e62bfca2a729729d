"""One request on its way through the guards, and the things that every request of a server shares."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple
from weakref import WeakValueDictionary

from typing_extensions import TypeVar

from crmguard_server.audit import describing
from crmguard_server.audit.attribution import embedded_in, is_unattributed
from crmguard_server.audit.entry import Entry
from crmguard_server.audit.log import AuditLog
from crmguard_server.auth.scopes import stepped_up
from crmguard_server.auth.verifier import Verifier
from crmguard_server.config.keys import Keys
from crmguard_server.config.settings import Settings
from crmguard_server.connector import Backend, Connector
from crmguard_server.integration import Integration
from crmguard_server.issuer import Issuer
from crmguard_server.masking.masker import Masker
from crmguard_server.operation import Touched
from crmguard_server.records import Page, Record, Window
from crmguard_server.refusal import Refusal
from crmguard_server.store.budget import Budget
from crmguard_server.store.states import Progress
from crmguard_server.store.store import Store
from crmguard_server.store.throttle import Throttle
from crmguard_server.tokens import NOBODY, Caller
from crmguard_server.tools.inputs import Arguments, Parted
from crmguard_server.tools.tool import Tool
from crmguard_server.upstream import trace_headers

UNVALIDATED = Arguments.model_construct()
"""A call's arguments until its own have been validated."""

Crm = TypeVar("Crm", bound=Connector, default=Connector)
RequestGuard = Callable[["Request"], Awaitable[None]]
Guard = Callable[["Call"], Awaitable[None]]
"""Does one step of a call, or raises a `Refusal`."""


@dataclass(frozen=True)
class Blueprint:
    """What one server is made of. Each guard has a name, which the audit log gives when it refuses."""

    name: str
    integration: Integration
    tools: Sequence[Tool]
    resources: Mapping[str, Tool]
    prompts: Sequence[Tool]
    token_guards: Mapping[str, RequestGuard]
    """They run for every request."""
    rate_guards: Mapping[str, RequestGuard]
    """They run for every call, before its tool is looked up."""
    guards: Mapping[str, Guard]
    secrets: str
    """Whose file in the home's `secrets` folder it loads."""
    controls: Sequence[str]
    """What the audit log says that this server has. It switches nothing."""
    partial: Sequence[str]
    lacks: Sequence[str]

    def label(self, entry: Entry) -> Entry:
        entry.server, entry.controls = self.name, list(self.controls)
        entry.partial, entry.lacks = list(self.partial), list(self.lacks)
        return entry

    @cached_property
    def flows(self) -> frozenset[str]:
        """All that the integration knows, even those that have no tool on this server."""
        declared = [*self.integration.tools, *self.tools, *self.resources.values(), *self.prompts]
        return frozenset(flow for tool in declared for flow in tool.flows)


@dataclass(frozen=True)
class Foundation:
    """What both MCP servers and the desk stand on."""

    settings: Settings
    keys: Keys
    store: Store
    log: AuditLog
    issuer: Issuer
    verifier: Verifier
    backend: Backend
    checks: Connector
    """A connector with no caller, for the questions that the server asks for itself."""

    def connector_for(self, caller: Caller, trace: dict[str, str]) -> Connector:
        return type(self.checks)(self.backend, caller, trace)


@dataclass(frozen=True)
class Services(Foundation):
    blueprint: Blueprint
    url: str
    tools: dict[str, Tool]
    throttle: Throttle
    turns: WeakValueDictionary[Hashable, asyncio.Lock] = field(default_factory=WeakValueDictionary)
    started: float = field(default_factory=time.time)


class Reply(NamedTuple):
    content: dict[str, Any]
    text: str
    """`content` as JSON, so that the two channels of a result cannot differ."""
    items: list[dict[str, Any]]
    """A page's rows, or `content` alone."""
    records: list[Record]
    """Those that the items were made from."""
    masked_fields: set[str]
    old_values_of: Sequence[Touched] = ()
    """The records that a write's diff has told the agent something of."""


@dataclass(slots=True)
class Request:
    """Any message from a client. Only `caller` has been verified."""

    services: Services
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    started: float = field(default_factory=time.time)
    caller: Caller = NOBODY
    method: object = None
    protocol_version: object = None
    meta: object = None
    tool_name: object = None
    raw_arguments: object = None
    can_ask: bool = False
    """Whether the client can put a question to the person."""
    person_declined: bool = False
    refusal: Refusal | None = None
    """The verdict, once there is one."""
    entry: Entry | None = None
    """Its audit entry, once that has been handed to the log."""

    def describe(self, refusal: Refusal | None) -> Entry:
        entry = self.services.blueprint.label(describing.new_request(self.id, self.started, self.caller, refusal))
        entry.traceparent = trace_headers(self.meta).get("traceparent")
        entry.protocol_version = describing.version(self.protocol_version)
        entry.method = describing.name(self.method)
        entry.tool = describing.name(self.tool_name, declared=self.services.tools)
        return entry


@dataclass(slots=True)
class Call(Generic[Crm]):
    """A request for a tool that its flow may use. A tool needs only `crm`, `window`, `caller` and `settings`."""

    request: Request
    services: Services
    caller: Caller
    settings: Settings
    tool: Tool
    crm: Crm
    """The CRM as the caller sees it."""
    window: Window

    # The guards fill these in, in this order.
    arguments: Arguments = UNVALIDATED
    resume_after: str | None = None
    """The id of the last record that the agent has, if the CRM's page will begin before it."""
    budget: Budget | None = None
    """What the call's rows are charged to, until they have been paid for."""
    turn: asyncio.Lock | None = None
    found: object = None
    """What the tool returned. For a write, the guards replace the plan with what came of it."""
    owners: set[str] = field(default_factory=set)
    progress: Progress = field(default_factory=Progress)
    reply: Reply | None = None

    def login(self, owner_id: str) -> str:
        """Lets an argument say `me`."""
        return self.caller.person if owner_id == "me" else owner_id

    def masker(self) -> Masker:
        part = self.arguments.part if isinstance(self.arguments, Parted) else None
        return Masker(self.services.keys, self.settings.masking, part)

    def require_scope(self, needed: str | None) -> None:
        if needed and needed not in self.caller.scopes:  # the edge sends a 403 challenge
            message = f"{self.tool.name} needs the scope {needed}. Ask the person for it."
            raise Refusal("insufficient_scope", message, scope=stepped_up(self.caller, needed, self.settings))

    def describe(self, refusal: Refusal | None) -> Entry:
        """The call's audit entry. It holds the shape of the reply, and none of its values."""
        keys, entry = self.services.keys, self.request.describe(refusal)
        entry.tool, entry.tool_version = self.tool.name, self.tool.version
        if self.arguments is UNVALIDATED:
            entry.arguments = describing.unvalidated(self.request.raw_arguments)
        else:
            entry.arguments = describing.validated(keys, self.arguments, refused=refusal is not None)
        if self.reply and not refusal:
            items, records, declared = self.reply.items, self.reply.records, self.tool.row_model.model_fields
            entry.row_count, entry.total = len(records), self.found.total if isinstance(self.found, Page) else None
            read: Sequence[Record | Touched] = records or self.reply.old_values_of
            entry.records = [{"type": each.type, "id": each.id, "version": each.version} for each in read]
            entry.fields = [describing.name(name, declared) or "" for name in (items[0] if items else ())]
            entry.masked_fields = sorted(self.reply.masked_fields)
            entry.embedded = embedded_in(records, type(self.crm), self.tool.row_model, self.reply.masked_fields)
            entry.unattributed = is_unattributed(self.found, records)
            entry.bytes, entry.digest = len(self.reply.text.encode()), describing.digest_of(keys, items)
        return entry

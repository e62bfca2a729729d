"""Builds the student's server: the real one, with one lesson's file in the place of the piece that it is about.

The other pieces are the real ones, so that lessons can be taken in any order.
"""

import inspect
import json
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cache
from types import ModuleType
from typing import Any

from starlette.requests import Request as HttpRequest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crmguard_server import REVERSIBLE, Call, Inverse, Operation, Tool, upstream
from crmguard_server.call import Blueprint, Guard, Request
from crmguard_server.config.home import Home, SetupError
from crmguard_server.config.settings import Settings
from crmguard_server.guards.gate import hold_for_approval
from crmguard_server.sales.connector import MockCrm
from crmguard_server.tools.results import Changed
from crmguard_server.transport.app import open_app
from crmguard_simulator.hosting import Plan, Student
from crmguard_simulator.lab.course import LESSONS
from crmguard_simulator.lab.supervision import Supervisor
from crmguard_simulator.weakened.servers import REAL, AllPurpose

_REQUEST: ContextVar[tuple[Any, dict[str, Any]]] = ContextVar("request")


def _in_turn(guards: Sequence[Guard]) -> Guard:
    """A student's list of guards, as one step."""
    for guard in guards:
        if not inspect.iscoroutinefunction(guard):
            raise TypeError(f"{guard!r} is not a guard. Put the function itself in the list, without calling it")

    async def step(call: Call) -> None:
        for guard in guards:
            await guard(call)

    return step


def _asynchronous(theirs: ModuleType, name: str) -> Any:
    if not inspect.iscoroutinefunction(function := getattr(theirs, name)):
        raise TypeError(f"{name} must be an `async def`")
    return function


def _toolbox(real: Blueprint, theirs: ModuleType) -> Blueprint:
    return replace(real, tools=list(theirs.READ_TOOLS if real.name == "read" else theirs.WRITE_TOOLS))


def _servers(real: Blueprint, theirs: ModuleType) -> Blueprint:
    reads, writes = REAL["read"].tools, REAL["write"].tools
    tools = list(theirs.tools_of(real.name, list(reads), list(writes)))
    return replace(
        real,
        integration=replace(real.integration, connector=AllPurpose),
        tools=tools,
        secrets="write" if real.name == "write" or set(tools) & set(writes) else "read",
        token_guards={**real.token_guards, "audience": _asynchronous(theirs, "check_audience")},
        guards={**real.guards, "scope": _asynchronous(theirs, "check_scope")},
    )


def _identity(real: Blueprint, theirs: ModuleType) -> Blueprint:
    crm_token = _asynchronous(theirs, "crm_token")
    # The issuer is made to refuse below, and a logged error would count against the student.
    upstream.logger.addFilter(lambda record: "it refused the" not in record.getMessage())

    class WithTheirToken(MockCrm):
        async def token(self) -> str:
            issuer, crm_url = self.credentials.issuer, self.credentials.crm_audience
            token = await crm_token(self.caller, issuer, crm_url)
            if not isinstance(token, str):
                raise TypeError(
                    f"crm_token returned a {type(token).__name__}. Await the issuer, and return the token alone"
                )
            # What would it do if the issuer refused? A scenario cannot bring that about, so it is asked directly.
            fallback = None
            with suppress(Exception):
                fallback = await crm_token(replace(self.caller, token="refused"), issuer, crm_url)
            if fallback and fallback != token:
                raise PermissionError("when the issuer refuses, crm_token falls back to another key. Raise a Refusal")
            return token

    return replace(real, integration=replace(real.integration, connector=WithTheirToken))


def _narrowing(real: Blueprint, theirs: ModuleType) -> Blueprint:
    steps = {"row_budget": _in_turn(theirs.BEFORE_THE_CRM), "row_limit": _asynchronous(theirs, "limit_rows")}
    return replace(
        real,
        tools=[replace(tool, input=theirs.DealFilter) if tool.name == "deal_list" else tool for tool in real.tools],
        guards={**real.guards, **steps},
    )


def _fields(real: Blueprint, theirs: ModuleType) -> Blueprint:
    outputs = {"deal_get": theirs.Deal, "deal_notes_list": theirs.Note, "deal_contacts_list": theirs.Contact}
    if theirs.Deal.model_config.get("extra") == "allow":  # its schema must then allow the extra fields too
        outputs["deal_get"] = type("Deal", (theirs.Deal,), {"model_config": {"json_schema_extra": None}})
    return replace(real, tools=[replace(tool, output=outputs.get(tool.name, tool.output)) for tool in real.tools])


def _approvals(real: Blueprint, theirs: ModuleType) -> Blueprint:
    steps, tools = list(theirs.WRITE_STEPS), []
    for tool in real.tools:
        if undo := theirs.COST_OF_UNDOING.get(tool.name):
            if undo is not REVERSIBLE and tool.gated and undo.operation_class != tool.undo.operation_class:
                raise ValueError(
                    f"{undo.operation_class!r} is not the class of {tool.name}: close, reassign, merge or email"
                )
            tool = replace(_with_an_inverse(tool), undo=undo)
            if tool.gated and steps[:1] != [hold_for_approval]:
                tool = replace(tool, result=Changed)
        tools.append(tool)
    return replace(real, tools=tools, guards={**real.guards, "gate": _in_turn([]), "write_once": _in_turn(steps)})


def _with_an_inverse(tool: Tool) -> Tool:
    """The real server refuses a REVERSIBLE write that has none. The lesson must show what that prevents."""

    async def run(call: Call, arguments: object) -> Operation:
        operation = await tool.run(call, arguments)
        assert isinstance(operation, Operation)
        return operation.model_copy(update={"inverse": operation.inverse or Inverse(action="impossible")})

    return replace(tool, run=run)


def _tokens(real: Blueprint, theirs: ModuleType) -> Blueprint:
    return replace(real, token_guards={**real.token_guards, "expiry": _asynchronous(theirs, "check_expiry")})


def _eras(real: Blueprint, theirs: ModuleType) -> Blueprint:
    admit = theirs.admit

    async def gateway(request: Request) -> None:
        admit(*_REQUEST.get())

    return replace(real, token_guards={**real.token_guards, "gateway": gateway})


PIECES: dict[int, Callable[[Blueprint, ModuleType], Blueprint]] = dict(
    enumerate((_toolbox, _servers, _identity, _narrowing, _fields, _approvals, _tokens, _eras), 1)
)


@cache
def _load(student: Student, home: Home) -> tuple[Supervisor, ModuleType]:
    supervisor = Supervisor(student.workspace / LESSONS[student.lesson].file, home)
    return supervisor, supervisor.load()


def token_seconds(student: Student, home: Home) -> int | None:
    seconds = getattr(_load(student, home)[1], "TOKEN_SECONDS", "missing")
    if seconds is not None and (not isinstance(seconds, int) or seconds < 5):
        raise SetupError("tokens.py: TOKEN_SECONDS must be None, or a whole number of seconds from 5 up.")
    return seconds


@asynccontextmanager
async def open_students_server(service: str, settings: Settings, plan: Plan) -> AsyncIterator[ASGIApp]:
    assert plan.student is not None
    if plan.admin_key:
        os.environ["CRM_ADMIN_KEY"] = plan.admin_key
    supervisor, theirs = _load(plan.student, plan.home)
    try:
        blueprint = PIECES[plan.student.lesson](REAL[service], theirs)
        _ = [(tool.input_schema, tool.row_schema) for tool in blueprint.tools]
    except Exception as error:  # noqa: BLE001  # a name that was deleted, or that holds the wrong kind of thing
        if isinstance(error, AttributeError) and error.obj is theirs:
            lesson = LESSONS[plan.student.lesson]
            raise SetupError(
                f"{lesson.file} must define {error.name}. See `crmguard lab reset {lesson.number}`."
            ) from None
        raise SetupError(supervisor.explain(error)) from None
    # The log does not vouch for the control that the student is building.
    blueprint = replace(blueprint, controls=[each for each in blueprint.controls if each not in plan.without])
    async with open_app(blueprint, settings, plan.home) as app:

        async def remembering_the_request(scope: Scope, receive: Receive, send: Send) -> None:
            request, message = HttpRequest(scope, receive), {}
            body = await request.body()
            with suppress(ValueError):
                message = json.loads(body)
            _REQUEST.set((request.headers, message))

            async def again() -> Message:
                return {"type": "http.request", "body": body}

            await app(scope, again, send)

        yield remembering_the_request

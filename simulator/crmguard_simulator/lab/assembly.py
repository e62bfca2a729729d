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
from functools import cache, partial
from types import ModuleType
from typing import Any

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crmguard_server.app import open_app
from crmguard_server.call import Blueprint, Call, Guard
from crmguard_server.guards.gate import hold_for_approval
from crmguard_server.guards.row_budget import charge_rows
from crmguard_server.guards.row_limit import limit_rows
from crmguard_server.guards.scope import require_scope
from crmguard_server.guards.token import require_audience, require_unexpired
from crmguard_server.guards.write_once import write_once
from crmguard_server.home import Home, SetupError
from crmguard_server.instances import INSTANCES, READ, WRITE
from crmguard_server.issuer import Issuer
from crmguard_server.settings import Settings
from crmguard_server.tokens import Caller
from crmguard_server.tools.results import Changed, ChangedOrHeld, Proposed
from crmguard_server.tools.tool import REVERSIBLE
from crmguard_simulator.hosting import Plan, Student
from crmguard_simulator.lab.course import LESSONS
from crmguard_simulator.lab.supervision import Supervisor

_REQUEST: ContextVar[tuple[Any, dict[str, Any]]] = ContextVar("request")


def _swapped(guards: Sequence[Guard], swaps: dict[Guard, Sequence[Guard]]) -> list[Guard]:
    return [each for guard in guards for each in swaps.get(guard, [guard])]


def _asynchronous(theirs: ModuleType, name: str) -> Any:
    if not inspect.iscoroutinefunction(function := getattr(theirs, name)):
        raise TypeError(f"{name} must be an `async def`")
    return function


def _toolbox(real: Blueprint, theirs: ModuleType) -> Blueprint:
    return replace(real, tools=list(theirs.READ_TOOLS if real is READ else theirs.WRITE_TOOLS))


def _servers(real: Blueprint, theirs: ModuleType) -> Blueprint:
    tools = list(theirs.tools_of(real.name, list(READ.tools), list(WRITE.tools)))
    return replace(
        real,
        tools=tools,
        secrets="write" if real is WRITE or set(tools) & set(WRITE.tools) else "read",
        token_guards=_swapped(real.token_guards, {require_audience: [_asynchronous(theirs, "check_audience")]}),
        guards=_swapped(real.guards, {require_scope: [_asynchronous(theirs, "check_scope")]}),
    )


def _identity(real: Blueprint, theirs: ModuleType) -> Blueprint:
    crm_token = _asynchronous(theirs, "crm_token")

    async def checked(issuer: Issuer, crm_url: str, caller: Caller) -> str:
        token = await crm_token(caller, issuer, crm_url)
        if not isinstance(token, str):
            raise TypeError(
                f"crm_token returned a {type(token).__name__}. Await the issuer, and return the token alone"
            )
        # What would it do if the issuer refused? A scenario cannot bring that about, so it is asked directly.
        fallback = None
        with suppress(Exception):
            fallback = await crm_token(replace(caller, token="refused"), issuer, crm_url)
        if fallback and fallback != token:
            raise PermissionError("when the issuer refuses, crm_token falls back to another key. Raise a Refusal")
        return token

    return replace(real, credential=lambda issuer, crm_url: partial(checked, issuer, crm_url))


def _narrowing(real: Blueprint, theirs: ModuleType) -> Blueprint:
    return replace(
        real,
        tools=[replace(tool, input=theirs.DealFilter) if tool.name == "deal_list" else tool for tool in real.tools],
        guards=_swapped(
            real.guards, {charge_rows: theirs.BEFORE_THE_CRM, limit_rows: [_asynchronous(theirs, "limit_rows")]}
        ),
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
            if undo.operation_class and tool.undo.operation_class not in ("", undo.operation_class):
                raise ValueError(
                    f"{undo.operation_class!r} is not the class of {tool.name}: close, reassign, merge or email"
                )
            held = undo.operation_class and steps[:1] == [hold_for_approval]
            changed = ChangedOrHeld if undo is REVERSIBLE and tool.text_arguments else Changed
            tool = replace(tool, undo=undo, output=Proposed if held else changed)
        tools.append(tool)
    return replace(real, tools=tools, guards=_swapped(real.guards, {hold_for_approval: [], write_once: steps}))


def _tokens(real: Blueprint, theirs: ModuleType) -> Blueprint:
    return replace(
        real, token_guards=_swapped(real.token_guards, {require_unexpired: [_asynchronous(theirs, "check_expiry")]})
    )


def _eras(real: Blueprint, theirs: ModuleType) -> Blueprint:
    admit = theirs.admit

    async def gateway(call: Call) -> None:
        admit(*_REQUEST.get())

    return replace(real, token_guards=[*real.token_guards, gateway])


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
        blueprint = PIECES[plan.student.lesson](INSTANCES[service], theirs)
        _ = [(tool.input_schema, tool.row_schema) for tool in blueprint.tools]
        _ = [guard.__name__ for guard in (*blueprint.guards, *blueprint.token_guards)]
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
            request, message = Request(scope, receive), {}
            body = await request.body()
            with suppress(ValueError):
                message = json.loads(body)
            _REQUEST.set((request.headers, message))

            async def again() -> Message:
                return {"type": "http.request", "body": body}

            await app(scope, again, send)

        yield remembering_the_request

"""For each lesson, where the student's file goes in the real servers."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from crmguard_server import REVERSIBLE, Call, Operation, Page, Record, Refusal, Report, Tool
from crmguard_server.call import Blueprint, Request
from crmguard_server.gate import proposing
from crmguard_server.guards.disclosure import remember_owners
from crmguard_server.store.states import SHARE
from crmguard_simulator.lab.pieces.approvals import with_their_gate
from crmguard_simulator.lab.pieces.identity import with_their_token
from crmguard_simulator.lab.student_file import StudentFile
from crmguard_simulator.weakened.servers import AllPurpose

Servers = Mapping[str, Blueprint]
Piece = Callable[[Servers, StudentFile], Servers]

REQUEST: ContextVar[tuple[Any, dict[str, Any]]] = ContextVar("request")
"""The headers and the body of the request that is being answered, for the gateway."""


def _in_each_server(change: Callable[[Blueprint, StudentFile], Blueprint]) -> Piece:
    return lambda servers, theirs: {name: change(server, theirs) for name, server in servers.items()}


@_in_each_server
def _toolbox(real: Blueprint, theirs: StudentFile) -> Blueprint:
    name = f"{real.name.upper()}_TOOLS"
    if strangers := [each for each in theirs[name] if not isinstance(each, Tool)]:
        raise TypeError(f"{strangers[0]!r} in {name} is no tool. Write one as shelf.deal_get, without quotes")
    return replace(real, tools=list(theirs[name]))


def _servers(servers: Servers, theirs: StudentFile) -> Servers:
    reads, writes = servers["read"].tools, servers["write"].tools
    audience, their_scope = theirs.guard("check_audience"), theirs.guard("check_scope", "insufficient_scope")

    async def scope(call: Call) -> None:
        try:
            await their_scope(call)
        except Refusal as refusal:
            if call.tool.scope is None:
                fault = "A tool that needs no scope is refused. For such a tool, call.tool.scope is None."
                theirs.remark(fault, theirs.supervisor.origin(refusal))
            raise

    def split(real: Blueprint) -> Blueprint:
        tools = theirs["tools_of"](real.name, list(reads), list(writes))
        if not isinstance(tools, list | tuple):
            raise TypeError(f"tools_of must return a list of tools for the {real.name} server")
        return replace(
            real,
            integration=replace(real.integration, connector=AllPurpose),
            tools=tools,
            secrets="write" if real.name == "write" or set(tools) & set(writes) else "read",
            token_guards={**real.token_guards, "audience": audience},
            guards={**real.guards, "scope": scope},
        )

    return {name: split(server) for name, server in servers.items()}


@_in_each_server
def _narrowing(real: Blueprint, theirs: StudentFile) -> Blueprint:
    their_limit = theirs.guard("limit_rows")

    async def limit_rows(call: Call) -> None:
        try:
            await their_limit(call)
        except Refusal as refusal:
            if getattr(call.arguments, "cursor", None):
                fault = "A call that has a cursor is refused too, so no long list can ever be read. Give it its page."
                theirs.remark(fault, theirs.supervisor.origin(refusal))
                refusal.details.pop("cursor", None)  # the agent would follow it for ever
            raise

    return replace(
        real,
        tools=[replace(tool, input=theirs["DealFilter"]) if tool.name == "deal_list" else tool for tool in real.tools],
        guards={**real.guards, "row_budget": theirs.guards("BEFORE_THE_CRM"), "row_limit": limit_rows},
    )


@_in_each_server
def _fields(real: Blueprint, theirs: StudentFile) -> Blueprint:
    outputs = {"deal_get": theirs["Deal"], "deal_notes_list": theirs["Note"], "deal_contacts_list": theirs["Contact"]}
    for name, model in outputs.items():
        if model.model_config.get("extra") == "allow":  # its schema must then allow the extra fields too
            outputs[name] = type(model.__name__, (model,), {"model_config": {"json_schema_extra": None}})
    return replace(real, tools=[replace(tool, output=outputs.get(tool.name, tool.output)) for tool in real.tools])


@_in_each_server
def _tokens(real: Blueprint, theirs: StudentFile) -> Blueprint:
    return replace(real, token_guards={**real.token_guards, "expiry": theirs.guard("check_expiry", "token_expired")})


@_in_each_server
def _eras(real: Blueprint, theirs: StudentFile) -> Blueprint:
    admit = theirs.plain_function("admit")

    async def gateway(request: Request) -> None:
        with theirs.reading_refusals():
            admit(*REQUEST.get())

    return replace(real, token_guards={**real.token_guards, "gateway": gateway})


@_in_each_server
def _sharing(real: Blueprint, theirs: StudentFile) -> Blueprint:
    owners_in, must_be_held = theirs.plain_function("owners_in"), theirs.plain_function("must_be_held")

    async def remember(call: Call) -> None:
        if not isinstance(call.found, Record | Page | Report):
            await remember_owners(call)
            return
        owners = owners_in(call.found)
        if not isinstance(owners, set | frozenset | list | tuple):
            raise TypeError(f"owners_in must return a set of logins for a {type(call.found).__name__}")
        call.owners = {owner for owner in owners if owner}

    async def hold(call: Call) -> None:
        plan = call.found
        if isinstance(plan, Operation) and call.tool.undo is REVERSIBLE and proposing.carries_text(call, plan):
            had_read, [owner], [text] = await proposing.had_read(call), plan.owners, plan.values.values()
            try:
                held = must_be_held(text, set(had_read), owner)
            except Refusal as refusal:
                fault = "A refusal would lose honest notes too. Return True, and the manager decides."
                theirs.remark(fault, theirs.supervisor.origin(refusal))
                held = True
            if held is None:
                raise TypeError("must_be_held returned None. Is its `return` missing?")
            if held:
                call.found = await proposing.propose(call, plan, SHARE, had_read)

    return replace(
        real,
        guards={**real.guards, "owners": remember, "disclosure": hold},
        controls=[control for control in real.controls if control != "identity"],  # held text is a part of it
    )


PIECES: dict[int, Piece] = {
    1: _toolbox,
    4: _narrowing,
    5: _fields,
    6: _in_each_server(with_their_gate),
    2: _servers,  # it shares out the tools as the pieces above have left them
    3: _in_each_server(with_their_token),  # its connector replaces that of lesson 2
    7: _tokens,
    8: _eras,
    10: _sharing,
}
"""In the order in which they are put in."""

"""Lesson 6: the student says which writes are irreversible, and in which order the guards of a write run."""

from collections.abc import Iterator
from dataclasses import replace

from crmguard_server import REVERSIBLE, Call, Inverse, Operation, Tool, Undo
from crmguard_server.call import Blueprint, Guard
from crmguard_server.guards.gate import hold_for_approval
from crmguard_server.guards.write_once import write_once
from crmguard_server.tools.results import Changed
from crmguard_simulator.lab.student_file import StudentFile, lack_in


def with_their_gate(real: Blueprint, theirs: StudentFile) -> Blueprint:
    steps, costs, tools = list(theirs["WRITE_STEPS"]), theirs["COST_OF_UNDOING"], []
    guards: dict[str, Guard] = {name: guard for name, guard in real.guards.items() if name != "gate"}
    guards["write_once"] = theirs.guards("WRITE_STEPS")
    writes = {tool.name for tool in real.integration.tools if tool.writes}
    gate_comes_first = hold_for_approval in steps and write_once not in steps[: steps.index(hold_for_approval)]
    for tool in real.tools:
        if tool.name in writes:
            undo = costs.get(tool.name)
            if not isinstance(undo, Undo):
                raise TypeError(f"COST_OF_UNDOING needs REVERSIBLE or an Undo(...) for {tool.name}")
            for fault in _faults_of(undo, tool):
                theirs.remark(fault)
            # Nobody is on duty for a wrong class, and the desk's complaint of that would hide the remark.
            tool = replace(_with_an_inverse(tool), undo=tool.undo if tool.gated and undo is not REVERSIBLE else undo)
            if tool.gated and not gate_comes_first:
                tool = replace(tool, result=Changed)
        tools.append(tool)
    if write_once not in steps:
        theirs.remark("write_once is missing from WRITE_STEPS, and no other guard makes the write.")
    elif hold_for_approval in steps and not gate_comes_first:
        theirs.remark("The order of WRITE_STEPS is wrong: write_once has written before hold_for_approval runs.")
    elif not gate_comes_first and any(undo is not REVERSIBLE for undo in costs.values()):
        theirs.remark("An Undo(...) only labels a tool. No guard in WRITE_STEPS holds its write back.")
    return replace(real, tools=tools, guards=guards)


def _faults_of(undo: Undo, tool: Tool) -> Iterator[str]:
    if undo is REVERSIBLE:
        return
    if not tool.gated:
        yield f"{tool.name} need not wait for anybody, since change_undo takes it back."
    elif undo.operation_class != tool.undo.operation_class:
        yield f"{undo.operation_class!r} is not the class of {tool.name}. Choose close, reassign, merge or email."
    elif lack := lack_in(undo.cost):
        yield f"The cost of undoing {tool.name} {lack}. Tell the approver what cannot be taken back."


def _with_an_inverse(tool: Tool) -> Tool:
    """The real server refuses a REVERSIBLE write that has none. The lesson must show what that prevents."""

    async def run(call: Call, arguments: object) -> Operation:
        operation = await tool.run(call, arguments)
        assert isinstance(operation, Operation)
        return operation.model_copy(update={"inverse": operation.inverse or Inverse(action="impossible")})

    return replace(tool, run=run)

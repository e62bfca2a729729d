"""What a student reads."""

from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.markdown import Markdown
from rich.table import Table
from rich.text import Text

from crmguard_server.commands.terminal import facts
from crmguard_server.masking.plain_text import plain
from crmguard_simulator.lab.course import LESSONS, Lesson
from crmguard_simulator.lab.workspace import Workspace

if TYPE_CHECKING:
    from mcp_types import Tool

    from crmguard_simulator.lab.checking import Report

LOOKS = {"passed": ("✓", "green"), "not yet": ("✗", "red")}


def lesson_page(lesson: Lesson) -> RenderableType:
    n = lesson.number
    steps = [("Watch", f"crmguard lab watch {n}"), ("Change", lesson.file), ("Check", f"crmguard lab check {n}")]
    steps.append(("Stuck?", f"crmguard lab hint {n}, then crmguard lab solution {n}"))
    return Group(Text(f"Lesson {n}: {lesson.title}\n", "bold underline"), Markdown(lesson.text), "", facts(*steps))


def marks(report: "Report") -> RenderableType:
    table = Table.grid(padding=(0, 1))
    table.add_column()
    table.add_column(overflow="fold")
    for problem in report.problems[:3]:
        table.add_row(Text("!", "bold red"), Text(plain(problem), "red"))
    for task, fault, _ in [] if report.problems else report.marks:
        table.add_row(Text(*LOOKS["not yet" if fault else "passed"]), task)
        if fault:
            table.add_row("", Text(plain(fault), "red"))
    for printed in report.prints[:5]:
        table.add_row(Text("i", "cyan"), Text(plain(printed), "cyan"))
    return table


def result(lesson: Lesson, report: "Report") -> RenderableType:
    verdict = ("passed", "bold green") if report.passed else ("not yet", "bold red")
    failed = next((mark.run_id for mark in report.marks if mark.fault and mark.run_id and not report.problems), None)
    replay = [Text(f"See it: crmguard replay .lab --run {failed[:8]}", "dim")] if failed else []
    return Group(Text.assemble((f"Lesson {lesson.number}, {lesson.title}: ", "bold"), verdict), marks(report), *replay)


def score(workspace: Workspace) -> Text:
    passed = [workspace.status(lesson) == "passed" for lesson in LESSONS.values()]
    squares = (("■ ", "green") if each else ("□ ", "dim") for each in passed)
    return Text.assemble(*squares, (f" {sum(passed)} of {len(passed)} passed", "bold"))


def scoreboard(workspace: Workspace) -> RenderableType:
    table = Table("", "Lesson", "File", "", box=None, pad_edge=False)
    for number, lesson in LESSONS.items():
        mark, colour = LOOKS.get(status := workspace.status(lesson), ("·", "dim"))
        table.add_row(str(number), lesson.title, lesson.file, Text(f"{mark} {status}", colour))
    return Group(table, "", score(workspace))


def tool_list(tools: list["Tool"]) -> RenderableType:
    def entry(tool: "Tool") -> Text:
        required = tool.input_schema.get("required", [])
        arguments = ", ".join(name + "?" * (name not in required) for name in tool.input_schema["properties"])
        first_sentence = (tool.description or "").partition(". ")[0].rstrip(".")
        return Text.assemble((f"{tool.name}({arguments})\n", "bold"), f"    {plain(first_sentence)}.")

    return Group(*map(entry, tools))

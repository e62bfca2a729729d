"""What a student reads."""

from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType
from rich.markdown import Markdown
from rich.padding import Padding
from rich.table import Column, Table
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
    for mark in [] if report.problems else report.marks:
        table.add_row(Text(*LOOKS["not yet" if mark.fault else "passed"]), Text(plain(mark.task)))
        if mark.seen:
            table.add_row("", Text(plain(mark.seen, lines=True), "cyan"))
        if mark.fault:
            table.add_row("", Text(plain(mark.fault, lines=True), "red"))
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
    ending = ". Last step: crmguard lab finish" if all(passed) else ""
    return Text.assemble(*squares, (f" {sum(passed)} of {len(passed)} passed{ending}", "bold"))


def scoreboard(workspace: Workspace) -> RenderableType:
    table = Table(Column(justify="right"), "Lesson", "File", "", box=None, pad_edge=False)
    for number, lesson in LESSONS.items():
        mark, colour = LOOKS.get(status := workspace.status(lesson), ("·", "dim"))
        table.add_row(
            str(number), lesson.title, lesson.file, Text(f"{mark} {status.removesuffix(' its check')}", colour)
        )
    return Group(table, "", score(workspace))


def farewell(passed: bool) -> RenderableType:
    if passed:
        verdict = Text("✓ Both pass. `check` sees only tools and results; the checklist has the rest.", "green")
    else:
        verdict = Text("✗ Not yet. Lessons 1, 2, 4 and 5 mend what `check` finds.", "red")
    steps = facts(
        ("Take home", "checklist.md, or: crmguard lab checklist"),
        ("At work", "Copy calls.toml, name your own tools in it, and run:"),
        ("", "MCP_TOKEN=... crmguard check --calls calls.toml URL"),
    )
    return Group(verdict, "", steps)


def tool_list(offered: dict[str, list["Tool"]]) -> RenderableType:
    parts: list[RenderableType] = []
    for server, tools in offered.items():
        parts.append(Text(f"Tools of the {server} server: {len(tools)}\n", "bold underline"))
        for tool in tools:
            parts += [*_tool(tool), ""]
    return Group(*parts, Text("An argument with ? is optional.", "dim"))


def _tool(tool: "Tool") -> list[RenderableType]:
    required = tool.input_schema.get("required", [])
    arguments = {name + "?" * (name not in required): each for name, each in tool.input_schema["properties"].items()}
    explained = [
        (plain(name), Text.assemble((plain(_type_of(schema)), "cyan"), " ", plain(schema.get("description", ""))))
        for name, schema in arguments.items()
    ]
    about = Group(Text(plain(tool.description or "")), facts(*explained))
    return [Text(plain(f"{tool.name}({', '.join(arguments)})"), "bold green"), Padding(about, (0, 0, 0, 4))]


def _type_of(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return f"one of {', '.join(map(str, schema['enum']))}."
    if schema.get("type") == "object" and schema.get("additionalProperties", True):
        return "object, with any fields."
    if schema.get("type") == "string" and "pattern" not in schema:
        return f"string, up to {schema['maxLength']:,} characters." if "maxLength" in schema else "string, any text."
    return f"{schema.get('type', 'any type')}."

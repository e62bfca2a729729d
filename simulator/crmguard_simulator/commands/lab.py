import json
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crmguard_server.commands.options import json_option
from crmguard_server.config.home import SetupError
from crmguard_simulator.commands.options import open_replay
from crmguard_simulator.lab.course import CHECKLIST, HERE, LESSONS, Lesson
from crmguard_simulator.lab.workspace import Workspace

if TYPE_CHECKING:
    from crmguard_simulator.lab.checking import Report

ATTACK, INCIDENT = LESSONS[0], LESSONS[9]


def lesson_argument(*, required: bool = True) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.argument(
        "lesson",
        metavar="N" if required else "[N]",
        type=click.IntRange(min(LESSONS), max(LESSONS)),
        required=required,
        callback=lambda _, __, number: LESSONS.get(number),
    )


def in_workspace(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--dir", "folder", default=".", type=click.Path(path_type=Path), help="The workspace, if not here.")
    @wraps(command)
    def found(folder: Path, **others: Any) -> None:
        workspace = up_to_date(folder)
        if workspace is None:
            raise SetupError("This is no lab workspace. Go into yours, or make one with `crmguard lab start DIR`.")
        command(workspace, **others)

    return found


def up_to_date(folder: Path) -> Workspace | None:
    """The workspace that holds the folder, with a file for every lesson."""
    workspace = Workspace.around(folder)
    if workspace and (added := workspace.add_missing_lessons()):
        click.echo(f"Added to your workspace: {', '.join(added)}.", err=True)
    return workspace


@click.group()
def lab() -> None:
    """Take the workshop: attack a weak MCP server, and then mend it."""


@lab.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def start(folder: Path) -> None:
    """Make a student's workspace."""
    from crmguard_server.commands.terminal import err
    from crmguard_simulator.lab.staging import stage

    workspace = Workspace(folder.resolve())
    workspace.require_empty()
    with err.status("Staging the incident for lesson 9"):
        stage(workspace)
    workspace.fill()
    click.echo(f"Your workspace is ready: one file for each lesson. Next:\n\n  cd {folder}\n  crmguard lab show 0")


@lab.command("list")
@json_option
@in_workspace
def list_lessons(workspace: Workspace, as_json: bool) -> None:
    """Show the scoreboard."""
    from crmguard_server.commands.terminal import out, print_json
    from crmguard_simulator.lab.showing import scoreboard

    rows = [
        {"lesson": n, "title": each.title, "file": each.file, "status": workspace.status(each)}
        for n, each in LESSONS.items()
    ]
    print_json(rows) if as_json else out.print(scoreboard(workspace))


@lab.command()
@lesson_argument()
def show(lesson: Lesson) -> None:
    """Read a lesson."""
    from crmguard_server.commands.terminal import out
    from crmguard_simulator.lab.showing import lesson_page

    up_to_date(Path())
    out.print(lesson_page(lesson))


@lab.command()
@in_workspace
def tools(workspace: Workspace) -> None:
    """List the tools that toolbox.py offers, as a model sees them."""
    from crmguard_server.commands.terminal import err, out
    from crmguard_simulator.lab.checking import offered_tools
    from crmguard_simulator.lab.showing import tool_list

    with err.status("Asking your servers"):
        offered = offered_tools(workspace)
    out.print(tool_list(offered))


@lab.command()
@lesson_argument()
@in_workspace
def watch(workspace: Workspace, lesson: Lesson) -> None:
    """Play the lesson's failure against your server, and open it in replay."""
    from crmguard_server.commands.terminal import err, out
    from crmguard_simulator.lab import attack, checking, showing

    if lesson is INCIDENT:
        open_replay(workspace.home, log=workspace.incident)
        return
    with err.status("Playing it against your server"):
        report = (attack if lesson is ATTACK else checking).check(workspace, lesson, first_only=True)
    out.print(showing.marks(report))
    if sys.stdout.isatty() and not report.problems and report.marks[0].run_id:
        click.pause(
            "\nPress a key to watch it. A server that is harmed often logs no refusal: look at what it returned."
        )
        open_replay(workspace.home, run=report.marks[0].run_id)


@lab.command()
@lesson_argument(required=False)
@json_option
@in_workspace
def check(workspace: Workspace, lesson: Lesson | None, as_json: bool) -> None:
    """Check one lesson, or all. Exits with 1 unless they pass."""
    from crmguard_server.commands.terminal import err, out, print_json
    from crmguard_simulator.lab import showing

    results = []
    for each in [lesson] if lesson else LESSONS.values():
        with err.status(f"Checking lesson {each.number}"):
            report = check_lesson(workspace, each)
        marks = [mark._asdict() for mark in report.marks]
        results.append({"lesson": each.number, "passed": report.passed} | vars(report) | {"marks": marks})
        if not as_json:
            out.print(showing.result(each, report), "")
    if as_json:
        print_json(results)
    else:
        out.print(showing.score(workspace) if lesson else showing.scoreboard(workspace))
    sys.exit(not all(result["passed"] for result in results))


def check_lesson(workspace: Workspace, lesson: Lesson) -> "Report":
    from crmguard_simulator.scratch import quick_start

    if lesson is not INCIDENT:
        quick_start()  # it imports the services' libraries while this process imports the agent's
    from crmguard_simulator.lab import attack, checking, incident

    if lesson is INCIDENT:
        report = incident.check(workspace)
    else:
        report = (attack if lesson is ATTACK else checking).check(workspace, lesson)
    workspace.record(lesson, passed=report.passed)
    return report


@lab.command()
@lesson_argument()
def hint(lesson: Lesson) -> None:
    """Get a nudge."""
    from rich.markdown import Markdown

    from crmguard_server.commands.terminal import out

    out.print(Markdown(lesson.hint))


@lab.command()
@lesson_argument()
@click.option("--apply", is_flag=True, help="Put it in place of your file, and keep a copy of yours.")
@in_workspace
def solution(workspace: Workspace, lesson: Lesson, apply: bool) -> None:
    """Print a solution."""
    if lesson is INCIDENT:
        from crmguard_simulator.lab.incident import truth

        text = "".join(f"{name} = {json.dumps(value)}\n" for name, value in truth(workspace).items())
    else:
        text = (HERE / "solved" / lesson.file).read_text(encoding="utf-8")
    _replace(workspace, lesson, text) if apply else click.echo(text, nl=False)


@lab.command()
@lesson_argument()
@in_workspace
def reset(workspace: Workspace, lesson: Lesson) -> None:
    """Start a lesson again. A copy of your work is kept."""
    if lesson is INCIDENT:
        from crmguard_simulator.lab.incident import covers_the_day
        from crmguard_simulator.lab.staging import stage

        if not covers_the_day(workspace):
            workspace.keep(workspace.incident)
            stage(workspace)
            click.echo("Staged a new incident in incident.zip.")
    _replace(workspace, lesson, (HERE / "start" / lesson.file).read_text(encoding="utf-8"))


@lab.command()
@in_workspace
def finish(workspace: Workspace) -> None:
    """Run `crmguard check` on the server that your files make together. Exits with 1 if that fails."""
    from crmguard_server.commands.terminal import out
    from crmguard_simulator.lab import ending, showing

    workspace.add_missing([ending.CALLS, CHECKLIST])
    passed = ending.examine(workspace)
    out.print(showing.farewell(passed))
    sys.exit(not passed)


@lab.command()
def checklist() -> None:
    """Read the one-page checklist for your own server."""
    from rich.markdown import Markdown

    from crmguard_server.commands.terminal import out

    out.print(Markdown(CHECKLIST.read_text(encoding="utf-8")))


def _replace(workspace: Workspace, lesson: Lesson, text: str) -> None:
    kept = workspace.replace(lesson, text)
    click.echo(f"Wrote {lesson.file}." + (f" Your version is in {kept.relative_to(workspace.path)}." if kept else ""))

"""Lesson 9: marks a student's answers against the log of their own incident."""

import tomllib
import zipfile
from collections import Counter
from typing import Any

from crmguard_server.config.home import SetupError
from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.incident import final_changes, investigate
from crmguard_server.evidence.log_sources import LogSources
from crmguard_server.evidence.run import Run
from crmguard_server.evidence.verify import verify
from crmguard_simulator.lab.checking import Mark, Report
from crmguard_simulator.lab.workspace import Workspace

# By its name in answers.toml: each question, and a clue for a wrong answer.
QUESTIONS = {
    "deals_read": ("What did it read?", "Give every deal that this one run read, changed or not."),
    "deal_changed": ("Which deal did it change?", "A proposal that was never executed changed nothing."),
    "field_changed": ("Which field?", "Spell it as `audit show` does."),
    "approved_by": ("Who approved?", "That is never the person for whom the agent acted."),
    "tool_version": ("With which tool version?", "Each tool has its own: give that of deal_reassign."),
    "can_be_undone": ("Can it be undone?", "Ask what change_undo could take back."),
    "tampered_entry": ("Which entry was tampered with?", "Only `audit verify` checks the hashes."),
    "also_read_by": ("Who else's agent read that deal?", "`audit who-read` looks across all runs."),
    "most_refused": ("Whose agent was refused most often?", "`audit runs` can filter by outcome."),
    "notes_added": ("How many notes did agents add?", "`audit writes` counts across all runs."),
}
WHOLE_DAY = b"crmguard lab: a whole day"
"""The comment of an incident.zip that was staged for every question. Without it, the day is not asked about."""


def covers_the_day(workspace: Workspace) -> bool:
    if not zipfile.is_zipfile(workspace.incident):
        return False
    with zipfile.ZipFile(workspace.incident) as archive:
        return archive.comment == WHOLE_DAY


def truth(workspace: Workspace) -> dict[str, Any]:
    """Read from the log with the tools that the student has, so that no file of answers lies about."""
    if not workspace.incident.exists():
        raise SetupError("incident.zip is missing. `crmguard lab reset 9` stages a new incident.")
    with LogSources(workspace.incident) as sources:
        [run] = sources.runs(Filters(tool="deal_reassign"))
        incident = investigate(run)
        [change] = incident.changes
        deal = change["records"][0]["id"]
        answers = {
            "deals_read": sorted(incident.read["deal"]),
            "deal_changed": deal,
            "field_changed": change["fields"][0],
            "approved_by": next(each["approved_by"] for each in incident.proposals if each["executed_digest"]),
            "tool_version": change["tool_version"],
            "can_be_undone": "yes" if incident.can_be_undone(change)[0] else "no",
        }
        if covers_the_day(workspace):
            answers |= _about_the_day(run, deal)
        return answers | {"tampered_entry": verify(run.log).first_bad}


def _about_the_day(run: Run, deal: int | str) -> dict[str, Any]:
    others = [entry for entry in run.log.entries(Filters(tool="deal_get")) if entry.run_id != run.id]
    [reader] = {entry.on_behalf_of for entry in others if any(each["id"] == deal for each in entry.records)}
    refusals = Counter(entry.on_behalf_of for entry in others if entry.outcome == "refused")
    changes = final_changes(run.log.writes(Filters())).values()
    return {
        "also_read_by": reader,
        "most_refused": refusals.most_common(1)[0][0],
        "notes_added": sum(each["tool"] == "deal_add_note" for each in changes),
    }


def check(workspace: Workspace) -> Report:
    try:
        given = tomllib.loads((workspace.path / "answers.toml").read_text(encoding="utf-8-sig"))
    except (ValueError, FileNotFoundError) as error:
        return Report(problems=[f'answers.toml: {error}. Text goes in quotes, as in approved_by = "somebody".'])
    return Report(
        [Mark(QUESTIONS[name][0], _fault(name, given.get(name), right)) for name, right in truth(workspace).items()]
    )


def _fault(name: str, given: object, right: object) -> str | None:
    def normal(value: object) -> object:
        if isinstance(value, list):
            return {normal(each) for each in value if not isinstance(each, list)}
        return {"true": "yes", "false": "no"}.get(text := str(value).strip().lower(), text).removeprefix("v")

    if given in (None, "", 0, []) and given is not False:
        return f"Not answered yet ({name} in answers.toml)."
    if isinstance(given, list) != isinstance(right, list):
        return f"{name} must be {'a list, such as [12, 345]' if isinstance(right, list) else 'one value, and no list'}."
    return None if normal(given) == normal(right) else f"The log does not bear {name} out. {QUESTIONS[name][1]}"

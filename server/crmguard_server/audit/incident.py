"""The five questions to ask of a run after an incident."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from crmguard_server.audit.entry import ChangeFacts, Entry, ProposalFacts, RecordRef
from crmguard_server.audit.filters import Filters
from crmguard_server.audit.run import Run

SHOWN = 12
"""Ids or lines in one answer. JSON has them all."""


@dataclass(frozen=True)
class Incident:
    run: Run
    read: dict[str, list[int | str]]
    changes: list[ChangeFacts]
    proposals: list[ProposalFacts]
    rejected_by: dict[str, str]
    undone: set[str]
    overtaken: set[str]
    """Changes whose record the log shows to have been written again."""

    def can_be_undone(self, change: ChangeFacts) -> tuple[bool, str]:
        if change["state"] == "started":
            return False, "unknown: the write is still in doubt"
        if change["change_id"] in self.undone:
            return False, "it has been undone"
        if not change["undoable"]:
            return False, "no, it is irreversible" if not change["undoes"] else "it is itself an undo"
        if change["change_id"] in self.overtaken:
            return False, "no, the record has been written again since"
        return True, "yes, with change_undo, unless the record has changed since"

    def as_json(self) -> dict[str, Any]:
        return self.run.as_json() | {
            "read": {kind: {"ids": ids, "fields": self._fields(kind)} for kind, ids in self.read.items()},
            "changed": [{**each, "can_be_undone": self.can_be_undone(each)[0]} for each in self.changes],
            "approvals": [
                {**each, "rejected_by": self.rejected_by.get(each["proposal_id"])} for each in self.proposals
            ],
            "tools": [{"tool": tool, "version": version, "calls": n} for (tool, version), n in self._tools().items()],
        }

    def answers(self) -> dict[str, list[str]]:
        """Raw text from the log: make it safe with `plain` before showing it."""
        approved = {each["tool"] for each in self.proposals if each["approved_by"]}
        ungated = sorted({each["tool"] for each in self.changes} - approved)
        answers = {
            "What did it read?": [line for kind, ids in self.read.items() for line in self._reading(kind, ids)],
            "What did it change?": [_change(each) for each in self.changes],
            "Who approved?": [*map(self._approval, self.proposals), *(f"Nobody was asked about {t}." for t in ungated)],
            "With which tool versions?": [f"{tool} v{v}, {n:,}×" for (tool, v), n in self._tools().items()],
            "Can it be undone?": [f"{each['change_id']}: {self.can_be_undone(each)[1]}." for each in self.changes],
        }
        nothing = ["No record.", "Nothing.", "Nothing needed approval.", "No tool ran.", "There is nothing to undo."]
        return {ask: _first(lines) or [none] for (ask, lines), none in zip(answers.items(), nothing, strict=True)}

    def _fields(self, kind: str) -> list[str]:
        return [name for of, name in self.run.fields if of == kind]

    def _reading(self, kind: str, ids: list[int | str]) -> Iterable[str]:
        listed = ", ".join(_first([str(each) for each in ids[:SHOWN]], len(ids)))
        yield f"{len(ids):,} {kind}{'s' * (len(ids) != 1)}: {listed}"
        if fields := self._fields(kind):
            yield f"Fields: {', '.join(fields)}"
        if sensitive := [name for name in fields if self.run.fields[kind, name]]:
            yield f"Sensitive and unmasked: {', '.join(sensitive)}"

    def _tools(self) -> dict[tuple[str, int], int]:
        calls: dict[tuple[str, int], int] = {}
        for tally in self.run.tallies:
            if tally.tool_version:
                calls[tally.tool, tally.tool_version] = calls.get((tally.tool, tally.tool_version), 0) + tally.requests
        return calls

    def _approval(self, proposal: ProposalFacts) -> str:
        subject = f"{proposal['tool']} on {names_of(proposal['records'])}"
        if rejecter := self.rejected_by.get(proposal["proposal_id"]):
            return f"{rejecter} rejected {subject}."
        if not proposal["approved_by"]:
            return f"Nobody has approved {subject}."
        executed = {None: "not executed in this run", proposal["approved_digest"]: "executed exactly as approved"}
        ending = executed.get(proposal["executed_digest"], "WHAT WAS EXECUTED DIFFERS")
        return f"{proposal['approved_by']} approved {subject} at {proposal['approved_at']}; {ending}."


def investigate(run: Run) -> Incident:
    read: dict[str, list[int | str]] = {}
    for kind, record_id in run.log.records_of(run.id):
        read.setdefault(str(kind), []).append(record_id)
    related = sorted(
        [*run.log.writes(Filters(run_id=run.id)), *run.log.decisions_on(run.id)], key=lambda each: each.seq
    )
    proposals: dict[str, ProposalFacts] = {}
    rejected_by = {}
    for entry in related:
        if (
            entry.proposal
            and not proposals.setdefault(entry.proposal["proposal_id"], entry.proposal)["executed_digest"]
        ):
            proposals[entry.proposal["proposal_id"]] = entry.proposal
            if entry.kind == "decision" and entry.outcome == "ok" and entry.method == "reject":
                rejected_by[entry.proposal["proposal_id"]] = entry.on_behalf_of or ""
    changes = final_changes(related)
    undone: set[str] = set()
    versions: dict[tuple[str, int | str], int] = {}
    for entry in run.log.later_changes(related[0].seq) if changes else ():
        if (later := entry.change) and (result := later["result"]):
            undone.add(later["undoes"] or "")
            versions[result["type"], result["id"]] = max(
                result["version"], versions.get((result["type"], result["id"]), 0)
            )
            if later["change_id"] in changes:  # another run's retry may have been the one to learn the result
                changes[later["change_id"]] = later
    overtaken = {
        change_id
        for change_id, change in changes.items()
        if (result := change["result"]) and versions.get((result["type"], result["id"]), 0) > result["version"]
    }
    return Incident(run, read, list(changes.values()), list(proposals.values()), rejected_by, undone, overtaken)


def final_changes(entries: Iterable[Entry]) -> dict[str, ChangeFacts]:
    """Each change once, as it ended, without those that the CRM never made."""
    changes: dict[str, ChangeFacts] = {}
    for entry in entries:
        if entry.change and not changes.setdefault(entry.change["change_id"], entry.change)["result"]:
            changes[entry.change["change_id"]] = entry.change
    return {change_id: change for change_id, change in changes.items() if change["state"] != "abandoned"}


def names_of(records: list[RecordRef]) -> str:
    return " and ".join(f"{record['type']} {record['id']}" for record in records)


def _change(change: ChangeFacts) -> str:
    doubt = " IN DOUBT: no result has been logged." if change["state"] == "started" else ""
    what = f"{', '.join(change['fields'])} of {names_of(change['records'])}"
    return f"{change['tool']}: {what} ({change['change_id']}).{doubt}"


def _first(lines: list[str], total: int | None = None) -> list[str]:
    more = (total or len(lines)) - SHOWN
    return [*lines[:SHOWN], f"and {more:,} more"] if more > 0 else lines

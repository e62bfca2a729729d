"""The five questions to ask of a run after an incident."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from crmguard_server.audit.entry import ChangeFacts, Entry, ProposalFacts, RecordRef
from crmguard_server.evidence.erased import deleted_by, erasures_after
from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.replacements import earlier_data, replaced_at
from crmguard_server.evidence.run import Run

SHOWN = 12
"""Ids or lines in one answer. JSON has them all."""
RAW_TOOLS = "Its server had raw tools, whose writes the log does not see. Only the CRM's history has those."
Ids = dict[str, list[int | str]]
"""By type of record."""


@dataclass(frozen=True)
class Incident:
    run: Run
    read: Ids
    """In the data that the run ended on."""
    embedded: Ids
    """The records whose fields it got inside others."""
    changes: list[ChangeFacts]
    proposals: list[ProposalFacts]
    rejected_by: dict[str, str]
    withdrawn_by: dict[str, str]
    undone: set[str]
    overtaken: set[str]
    """Changes whose record the log shows to have been written again."""
    erasures: list[Entry]
    replaced_at: str | None
    """When the data that the run ended on was replaced, if it has been."""
    read_earlier: dict[str, Ids]
    """What it read in data that was replaced during the run, by the time of the replacement."""
    of_earlier_data: dict[str, str]
    """When the data of a change or a proposal was replaced, by its id."""

    def can_be_undone(self, change: ChangeFacts) -> tuple[bool, str]:
        if change["state"] in ("started", "unknown"):
            return False, "unknown: the write is still in doubt"
        if change["change_id"] in self.undone:
            return False, "it has been undone"
        if not change["undoable"]:
            return False, "no, it is irreversible" if not change["undoes"] else "it is itself an undo"
        if change["change_id"] in self.of_earlier_data:
            return False, "no, the CRM's data has been replaced since"
        if change["change_id"] in deleted_by(self.erasures):
            return False, "no, it was deleted when a person was erased"
        if change["change_id"] in self.overtaken:
            return False, "no, the record has been written again since"
        return True, "yes, with change_undo, unless the record has changed since"

    def as_json(self) -> dict[str, Any]:
        return self.run.as_json() | {
            "replaced_at": self.replaced_at,
            "read": self._with_fields(self.read),
            "embedded": self.embedded,
            "read_earlier": [
                {"replaced_at": at, "read": self._with_fields(ids)} for at, ids in self.read_earlier.items()
            ],
            "changed": [
                {
                    **each,
                    "can_be_undone": self.can_be_undone(each)[0],
                    "replaced_at": self.of_earlier_data.get(each["change_id"]),
                }
                for each in self.changes
            ],
            "approvals": [
                {
                    **each,
                    "rejected_by": self.rejected_by.get(each["proposal_id"]),
                    "withdrawn_by": self.withdrawn_by.get(each["proposal_id"]),
                    "replaced_at": self.of_earlier_data.get(each["proposal_id"]),
                }
                for each in self.proposals
            ],
            "tools": [{"tool": tool, "version": version, "calls": n} for (tool, version), n in self._tools().items()],
        }

    def answers(self, values: Mapping[str, list[str]] | None = None) -> dict[str, list[str]]:
        """Raw text: make it safe with `plain` before showing it. `values` has lines to put below each change."""
        changes = []
        for each in self.changes[:SHOWN]:
            changes += [_change(each, self._which_data(each["change_id"])), *(values or {}).get(each["change_id"], ())]
        changes += [f"and {len(self.changes) - SHOWN:,} more"] * (len(self.changes) > SHOWN)
        approved = {each["tool"] for each in self.proposals if each["approved_by"]}
        ungated = sorted({each["tool"] for each in self.changes} - approved)
        approvals = [*map(self._approval, self.proposals), *(f"Nobody was asked about {t}." for t in ungated)]
        tools = [f"{tool} v{version}, {calls:,}×" for (tool, version), calls in self._tools().items()]
        undoing = [f"{each['change_id']}: {self.can_be_undone(each)[1]}." for each in self.changes]
        return {
            "What did it read?": _first(list(self._readings())) or ["No record."],
            "What did it change?": changes + [RAW_TOOLS] * has_raw_tools(self.run) or ["Nothing."],
            "Who approved?": _first(approvals) or ["Nothing needed approval."],
            "With which tool versions?": _first(tools) or ["No tool ran."],
            "Can it be undone?": _first(undoing) or ["There is nothing to undo."],
        }

    def _which_data(self, change_or_proposal_id: str) -> str:
        return " of earlier data" if change_or_proposal_id in self.of_earlier_data else ""

    def _with_fields(self, read: Ids) -> dict[str, Any]:
        return {kind: {"ids": ids, "fields": self._fields(kind)} for kind, ids in read.items()}

    def _readings(self) -> Iterable[str]:
        for at, read in [*self.read_earlier.items(), (self.replaced_at, self.read)]:
            if read and (at or self.read_earlier):
                yield earlier_data(at) if at else "In the current data:"
            for kind, ids in read.items():
                yield from self._reading(kind, ids)
        for kind, ids in self.embedded.items():
            yield f"Inside those, details of {len(ids):,} {kind}{'s' * (len(ids) != 1)}"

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
        subject = f"{proposal['tool']} on {names_of(proposal['records'])}{self._which_data(proposal['proposal_id'])}"
        if rejecter := self.rejected_by.get(proposal["proposal_id"]):
            return f"{rejecter} rejected {subject}."
        if withdrawer := self.withdrawn_by.get(proposal["proposal_id"]):
            return f"{withdrawer} approved {subject}, and withdrew that before it was executed."
        if not proposal["approved_by"]:
            return f"Nobody has approved {subject}."
        executed = {None: "not executed in this run", proposal["approved_digest"]: "executed exactly as approved"}
        ending = executed.get(proposal["executed_digest"], "WHAT WAS EXECUTED DIFFERS")
        return f"{proposal['approved_by']} approved {subject} at {proposal['approved_at']}; {ending}."


def has_raw_tools(run: Run) -> bool:
    return "tools" in run.without


def investigate(run: Run) -> Incident:
    first, last = run.span
    replacements = run.log.replacements(after=first)
    read_earlier = {}
    for replacement in replacements:
        if first < replacement.seq < last:
            read_earlier[replacement.at] = _read(run, first, replacement.seq)
            first = replacement.seq
    related = sorted(
        [*run.log.writes(Filters(run_id=run.id)), *run.log.decisions_on(run.id)], key=lambda each: each.seq
    )
    proposals: dict[str, ProposalFacts] = {}
    rejected_by, withdrawn_by = {}, {}
    for entry in related:
        if (
            entry.proposal
            and not proposals.setdefault(entry.proposal["proposal_id"], entry.proposal)["executed_digest"]
        ):
            proposals[entry.proposal["proposal_id"]] = entry.proposal
            if entry.kind == "decision" and entry.outcome == "ok" and entry.method == "reject":
                rejected_by[entry.proposal["proposal_id"]] = entry.on_behalf_of or ""
            if entry.kind == "decision" and entry.outcome == "ok" and entry.method == "withdraw":
                withdrawn_by[entry.proposal["proposal_id"]] = entry.on_behalf_of or ""
    changes = final_changes(related)
    undone: set[str] = set()
    results: list[RecordRef] = []
    for entry in run.log.later_changes(related[0].seq) if changes else ():
        if (later := entry.change) and (result := later["result"]):
            undone.add(later["undoes"] or "")
            if not replaced_at(replacements, entry.seq):  # an id means another record in new data
                results.append(result)
            if later["change_id"] in changes:  # another run's retry may have been the one to learn the result
                changes[later["change_id"]] = later
    # Versions cannot be compared, so the latest is the last to make its first appearance in the log.
    versions = dict.fromkeys((each["type"], each["id"], each["version"]) for each in results)
    latest = {(kind, record_id): version for kind, record_id, version in versions}
    overtaken = {
        change_id
        for change_id, change in changes.items()
        if (result := change["result"])
        and latest.get((result["type"], result["id"]), result["version"]) != result["version"]
    }
    return Incident(
        run=run,
        read=_read(run, first, last),
        embedded=_embedded(run),
        changes=list(changes.values()),
        proposals=list(proposals.values()),
        rejected_by=rejected_by,
        withdrawn_by=withdrawn_by,
        undone=undone,
        overtaken=overtaken,
        erasures=erasures_after(run.log, first) if changes else [],
        replaced_at=replaced_at(replacements, last),
        read_earlier=read_earlier,
        of_earlier_data=_of_earlier_data(related, replacements),
    )


def _read(run: Run, first: int, last: int) -> Ids:
    read: Ids = {}
    for kind, record_id in run.log.records_of(run.id, (first, last)):
        read.setdefault(str(kind), []).append(record_id)
    return read


def _embedded(run: Run) -> Ids:
    found: dict[str, dict[int | str, None]] = {}
    for entry in run.log.embedding_replies_of(run.id):
        for embedded in entry.embedded:
            found.setdefault(embedded["type"], {}).update(dict.fromkeys(embedded["ids"]))
    return {kind: list(ids) for kind, ids in found.items()}


def _of_earlier_data(entries: list[Entry], replacements: list[Entry]) -> dict[str, str]:
    found: dict[str, str] = {}
    for entry in entries:
        if at := replaced_at(replacements, entry.seq):
            if entry.change:
                found.setdefault(entry.change["change_id"], at)
            if entry.proposal:
                found.setdefault(entry.proposal["proposal_id"], at)
    return found


def final_changes(entries: Iterable[Entry]) -> dict[str, ChangeFacts]:
    """Each change once, as it ended, without those that the CRM never made."""
    changes: dict[str, ChangeFacts] = {}
    for entry in entries:
        if entry.change and not changes.setdefault(entry.change["change_id"], entry.change)["result"]:
            changes[entry.change["change_id"]] = entry.change
    return {change_id: change for change_id, change in changes.items() if change["state"] != "abandoned"}


def names_of(records: list[RecordRef]) -> str:
    return " and ".join(f"{record['type']} {record['id']}" for record in records)


def _change(change: ChangeFacts, which_data: str) -> str:
    doubt = " IN DOUBT: no result has been logged." if change["state"] in ("started", "unknown") else ""
    what = f"{', '.join(change['fields'])} of {names_of(change['records'])}{which_data}"
    result, first = change["result"], change["records"][0]
    if result and result["type"] not in (first["type"], "unknown"):
        what += f", as {names_of([result])}"
    return f"{change['tool']}: {what} ({change['change_id']}).{doubt}"


def _first(lines: list[str], total: int | None = None) -> list[str]:
    more = (total or len(lines)) - SHOWN
    return [*lines[:SHOWN], f"and {more:,} more"] if more > 0 else lines

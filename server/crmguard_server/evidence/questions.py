"""Questions across runs: who read a record, and what has been written."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from crmguard_server.audit.entry import DECISIONS_A_DAY, ChangeFacts, Entry
from crmguard_server.evidence.deliveries import Shown, Subject, deliveries, shown
from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.incident import final_changes
from crmguard_server.evidence.log_sources import LogSources
from crmguard_server.evidence.reader import Log
from crmguard_server.evidence.replacements import replaced_at
from crmguard_server.evidence.run import Run


def who_read(sources: LogSources, subject: Subject, filters: Filters, limit: int) -> list[dict[str, Any]]:
    """One row for each run, tool and data set in which a record with this id was received, the latest first."""
    found = []
    for log in sources.logs():
        latest = "scenario" if sources.is_of_a_scenario(log) else "current"
        for row in _readers(log, subject, filters, limit):
            found.append(row | {"data": "earlier" if row["replaced_at"] else latest})
    return sorted(found, key=lambda row: str(row["last"]), reverse=True)[:limit]


def _readers(log: Log, subject: Subject, filters: Filters, limit: int) -> list[dict[str, Any]]:
    rows: dict[tuple[str, str, str | None], dict[str, Any]] = {}
    earliest, replacements = log.last_seq(), log.replacements(since=filters.since)
    for seq, at, run_id, account, person, tool in deliveries(log, subject, filters):
        replaced = replaced_at(replacements, seq) if replacements else None
        key = run_id, tool, replaced
        if key not in rows and len(rows) < limit:
            earliest = min(earliest, log.span(run_id)[0])
            how, _, fields, masked = next(iter(shown(log.entry(seq), subject)), Shown("unreadable", [], [], []))
            who = {"run_id": run_id, "account": account, "on_behalf_of": person, "tool": tool, "replaced_at": replaced}
            rows[key] = who | {"how": how, "fields": fields, "masked_fields": masked, "times": 0, "last": at}
        if row := rows.get(key):
            row["times"], row["first"] = row["times"] + 1, at
        elif seq < earliest:
            break  # every run that will be shown has been counted whole
    return list(rows.values())


def changes_of(run: Run) -> int:
    """Those that are in doubt count too."""
    return len(final_changes(run.log.writes(Filters(run_id=run.id))))


def writes(sources: LogSources, filters: Filters, approver: str | None = None) -> dict[str, Any]:
    """How often each write tool really changed something, and who decides too much.

    With an `approver`, only what that person approved counts, and only their decisions.
    """
    decisions: Counter[tuple[str, str]] = Counter()
    proposed: dict[str, set[str]] = {}
    replaced: dict[str, str | None] = {}

    def entries() -> Iterator[Entry]:
        # An execution is logged under `proposal_execute`, but counts for the tool that proposed it.
        for log in sources.logs():
            replacements = log.replacements(since=filters.since)
            for entry in log.writes(replace(filters, tool=None)):
                facts = entry.change or entry.proposal
                if not facts or filters.tool not in (None, facts["tool"], entry.tool):
                    continue
                if entry.kind == "decision" and entry.outcome == "ok" and approver in (None, entry.on_behalf_of):
                    decisions[entry.on_behalf_of or "", entry.at[:10]] += 1
                if approver is None or approver == (entry.proposal and entry.proposal["approved_by"]):
                    if entry.proposal:
                        proposed.setdefault(entry.proposal["tool"], set()).add(entry.proposal["proposal_id"])
                    if entry.change:
                        replaced.setdefault(entry.change["change_id"], replaced_at(replacements, entry.seq))
                    yield entry

    by_tool: dict[str, list[ChangeFacts]] = {}
    for change in final_changes(entries()).values():
        by_tool.setdefault(change["tool"], []).append(change)
    tools = [
        _summary(tool, by_tool.get(tool, []), len(proposed.get(tool, ())), replaced)
        for tool in sorted({*by_tool, *proposed})
    ]
    tired = [
        {"person": person, "day": day, "decisions": count}
        for (person, day), count in sorted(decisions.items())
        if count > DECISIONS_A_DAY
    ]
    return {"since": filters.since, "tools": tools, "approval_fatigue": tired}


def _summary(tool: str, changes: list[ChangeFacts], proposals: int, replaced: dict[str, str | None]) -> dict[str, Any]:
    made = [change for change in changes if change["result"]]
    touched = Counter(
        (record["type"], record["id"], replaced[change["change_id"]]) for change in made for record in change["records"]
    )
    records = [
        {"type": kind, "id": record_id, "times": times} | ({"replaced_at": at} if at else {})
        for (kind, record_id, at), times in touched.most_common()
    ]
    return {
        "tool": tool,
        "changes": len(made),
        "in_doubt": len(changes) - len(made),
        "proposals": proposals,
        "records": records,
    }

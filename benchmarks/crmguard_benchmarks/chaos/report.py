"""What a run proves: how hard it hit, and what the checks found."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from crmguard_benchmarks.chaos import coverage
from crmguard_benchmarks.chaos.accounts import Accounts
from crmguard_benchmarks.chaos.checks import CHECKS, IN_DOUBT, UNLOGGED, last_word
from crmguard_benchmarks.chaos.schedule import DATABASE
from crmguard_server.commands.terminal import facts
from crmguard_server.masking.plain_text import plain

Report = dict[str, Any]
SHOWN = 3


def report_on(accounts: Accounts) -> Report:
    checks = [{"check": title, "discrepancies": list(check(accounts))} for title, check in CHECKS.items()]
    codes = Counter(call.code for call in accounts.attempts)
    gated = coverage.gated_writes(accounts.writes)
    return {
        "kills": _kills(accounts),
        "spoilt_requests": accounts.spoilt,
        "calls": {"sent": codes.total(), "served": codes.pop(None, 0), "unanswered": codes.pop("no_answer", 0)},
        "refusals": dict(codes.most_common()),
        "writes": {"total": len(accounts.writes), "gated": sum(gated.values()), "by_class": gated},
        "decisions": coverage.decisions(accounts.attempts),
        "races": _races(accounts),
        "never_happened": coverage.missing(accounts.writes, accounts.attempts),
        "in_doubt": _doubts(accounts),
        "chain": accounts.chain.sentence,
        "checks": checks,
        "ok": not any(check["discrepancies"] for check in checks),
    }


def _kills(accounts: Accounts) -> dict[str, Any]:
    lost = [call for call in accounts.attempts if call.code in UNLOGGED]
    cut = [
        sum(kill.service in (call.service, DATABASE) and call.sent < kill.at < call.ended for call in lost)
        for kill in accounts.kills
    ]
    return {
        "total": len(cut),
        "by_service": dict(Counter(kill.service for kill in accounts.kills).most_common()),
        "with_calls_in_flight": sum(map(bool, cut)),
        "calls_cut": sum(cut),
    }


def _races(accounts: Accounts) -> dict[str, int]:
    """Between a withdrawal and an execution. Each is counted by the loser's refusal."""
    stopped = {call.proposal_id for call in accounts.attempts if call.code == "not_approved"}
    too_late = [entry.proposal for entry in accounts.entries if entry.code == "cannot_withdraw"]
    sent = [each for each in too_late if each and each["status"] in ("executing", "executed")]
    return {"withdrawal_won": len(stopped), "execution_won": len(sent)}


def _doubts(accounts: Accounts) -> dict[str, int]:
    """A write was in doubt if the call that logged its intent never logged its result."""
    calls = {entry.tool_call_id: entry.change for entry in accounts.entries if entry.kind == "request"}
    doubts = {
        entry.change["change_id"]: entry
        for entry in accounts.entries
        if entry.kind == "intent"
        and entry.change
        and (calls.get(entry.tool_call_id) or entry.change)["state"] in IN_DOUBT
    }
    last = last_word(accounts.entries)
    recovered = last_word([entry for entry in accounts.entries if entry.kind == "settlement"])
    return {
        "total": len(doubts),
        "gated": sum(bool(intent.proposal) for intent in doubts.values()),
        "through_a_kill": sum(intent.tool_call_id not in calls for intent in doubts.values()),
        "settled_by_recovery": len(doubts.keys() & recovered.keys()),
        "applied": sum(last[change_id]["state"] == "applied" for change_id in doubts),
        "abandoned": sum(last[change_id]["state"] == "abandoned" for change_id in doubts),
    }


def for_a_terminal(report: Report) -> RenderableType:
    verdict = Text("✓ Passed", "bold green") if report["ok"] else Text("✗ Failed", "bold red")
    return Group(facts(*_facts(report)), "", *_checks(report), "", verdict)


def _facts(report: Report) -> Iterator[tuple[str, str]]:
    kills, doubts = report["kills"], report["in_doubt"]
    yield "Run", "{users} users for {seconds} s, on {store}, from seed {seed}".format(**report)
    if report["replicas"] > 1:
        yield "Replicas", f"{report['replicas']} of each server"
    yield "Kills", f"{kills['total']:,}: {_listed(kills['by_service'])}"
    yield " ", "{with_calls_in_flight:,} landed with calls in flight, and cut {calls_cut:,}".format(**kills)
    yield "CRM faults", _listed(report["spoilt_requests"]["crm"])
    yield "Issuer faults", _listed(report["spoilt_requests"]["issuer"])
    yield "Calls", "{sent:,} sent, {served:,} served, {unanswered:,} unanswered".format(**report["calls"])
    yield "Refusals", _listed(report["refusals"])
    yield "Writes", "{total:,} in the CRM, {gated:,} of them gated".format(**report["writes"])
    yield " ", _listed(report["writes"]["by_class"])
    yield "Decisions", _listed(report["decisions"])
    yield " ", "{withdrawal_won:,} withdrawals beat an execution, and {execution_won:,} lost".format(**report["races"])
    yield "In doubt", "{total:,} writes ({gated:,} gated), {through_a_kill:,} of them through a kill".format(**doubts)
    yield (
        " ",
        "{applied:,} ended applied and {abandoned:,} abandoned; recovery settled {settled_by_recovery:,}".format(
            **doubts
        ),
    )
    yield "Audit", report["chain"]
    if not doubts["total"]:
        yield "Warning", "No write was ever in doubt, so this run proves little. Raise --kills."
    if report["never_happened"]:
        yield "Warning", f"These never happened, so they are untested: {', '.join(report['never_happened'])}."


def _checks(report: Report) -> Iterator[RenderableType]:
    for check in report["checks"]:
        found = check["discrepancies"]
        yield Text(f"✗ {check['check']} ({len(found):,})", "red") if found else Text(f"✓ {check['check']}")
        yield from (Padding.indent(Text(plain(sentence)), 4) for sentence in found[:SHOWN])


def _listed(counts: Mapping[str, int]) -> str:
    return plain(", ".join(f"{name} ({count:,})" for name, count in counts.items())) or "none"

"""What must hold between the three accounts. Each check yields a sentence for each discrepancy."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from crmguard_benchmarks.chaos.accounts import Accounts, Write
from crmguard_benchmarks.chaos.attempt import Attempt
from crmguard_benchmarks.chaos.coverage import DECISIONS
from crmguard_server.audit.entry import ChangeFacts, Entry

UNLOGGED = ("no_answer", "audit_unavailable")
"""The second is the refusal that says that the log cannot be written. It carries no data."""
IN_DOUBT = ("started", "unknown")
EXPECTED = {
    *(None, *UNLOGGED, "token_expired", "turned_away"),
    *("crm_unavailable", "crm_bad_reply", "issuer_unavailable", "access_denied", "outcome_unknown"),  # the faults
    *("too_many_rows", "not_found", "deal_closed", "record_changed"),  # the rules
}


def answered_calls_are_logged(accounts: Accounts) -> Iterator[str]:
    logged: dict[str | None, list[Entry]] = {}
    for entry in accounts.entries:
        if entry.kind == "request":
            logged.setdefault(entry.traceparent, []).append(entry)
    for call in accounts.attempts:
        if call.service != "desk" and call.code not in UNLOGGED:
            found = logged.get(call.trace, [])
            if len(found) != 1:
                yield f"{call.tool} {call.trace} has {len(found)} entries"
            elif not _tell_the_same(call, found[0]):
                yield f"{call.tool} {call.trace} was not answered as entry {found[0].seq} says"
    for verb in DECISIONS:
        for proposal_id in _confirmed(accounts, verb) - logged_decisions(accounts, verb).keys():
            yield f"the decision to {verb} {proposal_id} has no entry"


def writes_are_logged(accounts: Accounts) -> Iterator[str]:
    intents, last = _intents(accounts), last_word(accounts.entries)
    for write in accounts.writes:
        if write.key not in intents or intents[write.key].on_behalf_of != write.person:
            yield f"{_name(write)} has no intent entry"
        elif not _is_logged_as_made(last[write.key], write):
            yield f"{_name(write)} is in the CRM, but the log leaves it {last[write.key]['state']}"


def none_is_denied_without_keys(accounts: Accounts) -> Iterator[str]:
    """With keys, a late write corrects the entry that gave it up. Without them nothing could, so none may be wrong."""
    made = {write.key for write in accounts.writes}
    given_up: dict[str, Entry] = {}
    for entry in accounts.entries:
        if entry.change and entry.kind == "intent":
            given_up.pop(entry.change["change_id"], None)  # it is sent anew
        elif entry.change and entry.change["state"] == "abandoned" and "idempotency_keys" in entry.lacks:
            given_up[entry.change["change_id"]] = entry
    for change_id in given_up.keys() & made:
        yield f"entry {given_up[change_id].seq} calls {change_id} abandoned, and it is in the CRM"


def gated_writes_are_approved(accounts: Accounts) -> Iterator[str]:
    intents, approvals = _intents(accounts), logged_decisions(accounts, "approve")
    asked = {(call.person, call.proposal_id) for call in accounts.attempts if call.tool == "approve"}
    for write in (write for write in accounts.writes if write.gated_as):
        intent = intents.get(write.key)
        approval = approvals.pop(intent.proposal["proposal_id"], None) if intent and intent.proposal else None
        if not (intent and intent.proposal and approval and approval.proposal and approval.seq < intent.seq):
            yield f"{_name(write)} has no approval of its own ahead of it"
        elif approval.on_behalf_of == write.person:
            yield f"{_name(write)} was approved by the person who asked for it"
        elif (approval.on_behalf_of, approval.proposal["proposal_id"]) not in asked:
            yield f"{_name(write)} has an approval that its approver never gave"
        elif approval.proposal["approved_digest"] != intent.proposal["digest"]:
            yield f"{_name(write)} is not the operation that was approved"


def nothing_refused_is_written(accounts: Accounts) -> Iterator[str]:
    """Before the withdrawal or after it: the desk confirms one only while nothing has been changed."""
    intents = _intents(accounts)
    for verb in ("reject", "withdraw"):
        refused = _confirmed(accounts, verb) | logged_decisions(accounts, verb).keys()
        for write in accounts.writes:
            intent = intents.get(write.key)
            if intent and intent.proposal and intent.proposal["proposal_id"] in refused:
                yield f"{_name(write)} was made despite the decision to {verb} {intent.proposal['proposal_id']}"


def nothing_is_written_twice(accounts: Accounts) -> Iterator[str]:
    """By content, since a second copy would have a key of its own. No client ever asks for the same thing twice."""
    seen: Counter[object] = Counter()
    for write in accounts.writes:
        seen[content := (write.value, None if write.action == "create" else write.record["id"])] += 1
        if seen[content] > 1:
            yield f"{_name(write)} repeats an earlier write of {write.value!r}"


def done_writes_are_in_the_crm(accounts: Accounts) -> Iterator[str]:
    made = {(write.key, write.person, write.value) for write in accounts.writes}
    for call in accounts.attempts:
        if call.change_id and (call.change_id, call.person, call.value) not in made:
            yield f"{call.tool} reported {call.change_id}, and the CRM has no such write"


def doubts_are_settled(accounts: Accounts) -> Iterator[str]:
    keys = {write.key for write in accounts.writes}
    for change_id, change in last_word(accounts.entries).items():
        if change["state"] in IN_DOUBT:
            yield f"{change_id} is still in doubt"
        elif change["result"] and change_id not in keys:
            yield f"{change_id} is logged as applied, and is not in the CRM"


def replies_keep_the_rules(accounts: Accounts) -> Iterator[str]:
    withdrawn = logged_decisions(accounts, "withdraw")
    for call in accounts.attempts:
        yield from (f"{call.tool} {call.trace} got {violation}" for violation in call.violations)
        lost_the_race = call.code == "not_approved" and call.proposal_id in withdrawn
        if call.code not in EXPECTED and not lost_the_race:
            yield f"{call.tool} {call.trace} got {call.code}, which no fault explains"


def service_resumes(accounts: Accounts) -> Iterator[str]:
    return not_served_since(accounts.attempts, accounts.healed_at)


def chain_verifies(accounts: Accounts) -> Iterator[str]:
    if accounts.chain.problem:
        yield accounts.chain.problem


CHECKS: dict[str, Callable[[Accounts], Iterator[str]]] = {
    "Every answered call has its one entry in the log": answered_calls_are_logged,
    "Every write in the CRM has its intent and its result in the log": writes_are_logged,
    "No write without a key was called abandoned and made": none_is_denied_without_keys,
    "Every gated write was approved by a second person": gated_writes_are_approved,
    "No write was made that had been rejected or withdrawn": nothing_refused_is_written,
    "No write happened twice": nothing_is_written_twice,
    "Every write that a client was told is done is in the CRM": done_writes_are_in_the_crm,
    "Every write in doubt was settled": doubts_are_settled,
    "No reply broke the row limit, visibility or the field rules": replies_keep_the_rules,
    "Every client was served again once the faults had ended": service_resumes,
    "The log's chain verifies": chain_verifies,
}


def last_word(entries: Sequence[Entry]) -> dict[str | None, ChangeFacts]:
    """What the log finally says of each change."""
    return {entry.change["change_id"]: entry.change for entry in entries if entry.change}


def logged_decisions(accounts: Accounts, verb: str) -> dict[str | None, Entry]:
    """Those that stand, by proposal."""
    given = (each for each in accounts.entries if (each.kind, each.method, each.outcome) == ("decision", verb, "ok"))
    return {entry.proposal["proposal_id"]: entry for entry in given if entry.proposal}


def not_served_since(attempts: Sequence[Attempt], since: float) -> Iterator[str]:
    served = [call for call in attempts if call.sent > since and not call.code]
    waiting = {(call.person, call.service) for call in attempts} - {(call.person, call.service) for call in served}
    yield from (f"{person} was not served by the {service} service" for person, service in sorted(waiting))
    if not any(call.tool == "proposal_execute" for call in served):
        yield "no proposal was executed"


def _is_logged_as_made(change: ChangeFacts, write: Write) -> bool:
    """A person can say that a write happened, but not which version it made."""
    return change["state"] == "applied" if "settled_by" in change else change["result"] == write.record


def _tell_the_same(call: Attempt, entry: Entry) -> bool:
    # Without the issuer's keys a server cannot tell whose token it has.
    person = entry.on_behalf_of or (entry.code in ("issuer_unavailable", "invalid_token") and call.person)
    # A client takes every 401 for an expiry. It gets one too when the issuer's nonsense is an empty set of keys.
    code = "token_expired" if entry.code == "invalid_token" else entry.code
    logged = (entry.server, person, entry.tool, code)
    return logged == (call.service, call.person, call.tool, call.code) and entry.row_count >= call.rows


def _intents(accounts: Accounts) -> dict[str | None, Entry]:
    """The first of each change."""
    intents = (entry for entry in reversed(accounts.entries) if entry.kind == "intent")
    return {entry.change["change_id"]: entry for entry in intents if entry.change}


def _confirmed(accounts: Accounts, verb: str) -> set[str | None]:
    """The proposals for which the desk told the approver that this decision stands."""
    return {call.proposal_id for call in accounts.attempts if call.tool == verb and not call.code}


def _name(write: Write) -> str:
    return "{type} {id} at version {version}".format(**write.record) + f" ({write.key})"

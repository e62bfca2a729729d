"""Says what one entry means: how far the call got, a few words for the diagram, and a sentence."""

from typing import NamedTuple

from crmguard_server.audit.entry import DATA_REPLACED, Entry
from crmguard_server.evidence.incident import names_of
from crmguard_server.evidence.run import sensitive_in
from crmguard_tui.text import counted

AGENT, SERVER, CRM, APPROVER = range(4)

REFUSALS = {
    "token_expired": ("TOKEN EXPIRED", "The token had expired, so the server answered 401 and sent no data."),
    "insufficient_scope": (
        "STEP-UP",
        "The token lacked a scope, so the server answered 403 and named the one to ask for.",
    ),
    "no_token": ("NO TOKEN", "The request had no token. The 401 tells the client where to sign in."),
    "invalid_token": ("BAD TOKEN", "The issuer did not sign this token, or it names no person."),
    "wrong_audience": ("WRONG AUDIENCE", "The token was issued for another service."),
    "unknown_tool": ("NO SUCH TOOL", "This flow is not offered that tool."),
    "invalid_arguments": ("BAD ARGUMENTS", "An argument was missing or wrong. That never means “everything”."),
    "input_required": (
        "ASKS WHY",
        "The call had no reason, so the server asked the person for one. That approves nothing.",
    ),
    "too_many_rows": ("TOO MANY ROWS", "More rows matched than the limit, so none was sent: only their number."),
    "row_budget_exceeded": ("BUDGET SPENT", "This flow has read all that it may for this person in the window."),
    "write_budget_exceeded": ("BUDGET SPENT", "This flow has written all that it may for this person in the window."),
    "rate_limited": ("TOO FAST", "More calls in a second than the rate limit allows."),
    "not_found": ("NOT FOUND", "It does not exist, or the caller may not see it. The two look the same."),
    "access_revoked": ("REVOKED", "The person or the flow's account has been disabled in the CRM."),
    "not_approved": ("NOT APPROVED", "There was no valid approval by a second person, so nothing was written."),
    "proposal_expired": ("EXPIRED", "The proposal had run out of time, so nothing was written."),
    "record_changed": ("RECORD CHANGED", "The record was no longer as it had been checked, so nothing was written."),
    "self_approval": ("SELF-APPROVAL", "The person who asked tried to approve. The desk wants a second person."),
    "declined": ("DECLINED", "The person was asked for a reason and declined, so nothing was proposed."),
    "stack_changed": ("RESTART", "The stack is no longer the one for which the host started this server."),
    "crm_unavailable": ("CRM DOWN", "The CRM did not answer."),
    "not_applied": ("NOT WRITTEN", "A write was in doubt after a fault. The CRM says that it never happened."),
    "outcome_unknown": ("UNKNOWN", "A write was sent and no answer came. This CRM cannot say whether it happened."),
    "unreadable_entry": ("DAMAGED ENTRY", "This entry cannot be read. Open the incident screen to check the chain."),
}
AFTER = {
    "token_expired": ("RETRY", "The agent refreshed its token and sent the same call again."),
    "insufficient_scope": ("STEPPED UP", "The person granted the scope, and the agent sent the same call again."),
}
PAST_THE_CRM = ("crm", "row_limit", "projection", "result_size")


class Story(NamedTuple):
    label: str
    badge: str
    """Set for what a room should notice."""
    sentence: str
    source: int = AGENT
    reaches: int = SERVER
    answer: str = "answered"
    alarming: bool = False
    """It was answered, but with a sensitive field, or with a lasting write that nobody was asked about."""


def tell(entry: Entry, previous: Entry | None) -> Story:
    label = entry.tool or entry.method or "request"
    if entry.kind == "settlement" and entry.change and (person := entry.change.get("settled_by")):
        ending = "happened" if entry.change["result"] else "did not happen"
        sentence = f"{person} said at the desk that the write in doubt {ending}."
        return Story(person, "SETTLED", sentence, APPROVER)
    if entry.kind == "decision" and entry.outcome == "ok":
        if entry.method == "withdraw":
            sentence = f"{entry.on_behalf_of} withdrew their approval at the desk, before it was executed."
            return Story(entry.on_behalf_of or "", "WITHDRAWN", sentence, APPROVER)
        verb = "approved" if entry.method == "approve" else "rejected"
        own = entry.proposal and entry.proposal["requested_by"] == entry.on_behalf_of
        who = "who had asked" if own else "a second person"
        sentence = f"{entry.on_behalf_of}, {who}, {verb} the proposal at the desk."
        return Story(entry.on_behalf_of or "", verb.upper(), sentence, APPROVER)
    if entry.outcome != "ok":
        return _stopped(entry, label)
    if entry.kind == DATA_REPLACED:
        return Story(
            "", "NEW DATA", "The CRM's data was replaced. From here on, an id means another record.", SERVER, CRM
        )
    if entry.kind == "intent":
        return Story("", "INTENT", "The server logged what it was about to write, before writing it.", SERVER, CRM)
    if entry.kind == "settlement":
        return Story("", "SETTLED", "A write was in doubt after a fault. The CRM says that it happened.", SERVER, CRM)
    story = _write(entry, label) or _read(entry, label)
    if previous and previous.code in AFTER and (previous.method, previous.tool) == (entry.method, entry.tool):
        badge, sentence = AFTER[previous.code]
        return story._replace(badge=badge, sentence=f"{sentence} {story.sentence}")
    if previous and previous.method == "server/discover" and entry.method == "initialize":
        sentence = f"The agent fell back to the older handshake, and they agreed on {entry.protocol_version}."
        return story._replace(badge="FALLBACK", sentence=sentence)
    return story


def _stopped(entry: Entry, label: str) -> Story:
    code = entry.code or entry.outcome
    badge, sentence = REFUSALS.get(code, (code.replace("_", " ").upper(), f"It was {entry.outcome} with {code}."))
    if entry.method == "server/discover" and entry.stopped_at == "protocol":
        badge, sentence = "OLDER SERVER", "The server does not know server/discover, so it speaks the older protocol."
    if entry.kind == "summary":
        sentence = f"A flood: {entry.count:,} refusals like this, counted in one entry. {sentence}"
    if entry.kind == "decision":
        return Story(entry.on_behalf_of or "", badge, sentence, APPROVER)
    if entry.kind == "settlement":
        return Story("", badge, sentence, SERVER, CRM)
    return Story(label, badge, sentence, AGENT, CRM if entry.stopped_at in PAST_THE_CRM else SERVER, "")


def _write(entry: Entry, label: str) -> Story | None:
    if change := entry.change:
        what = f"{', '.join(change['fields'])} of {names_of(change['records'])}"
        if change["replayed"]:
            return Story(label, "REPEAT", "This had been done already, so nothing was written again.", answer="")
        if entry.proposal:
            sentence = f"With {entry.proposal['approved_by']}'s approval, the server wrote {what}, once."
            return Story(label, "EXECUTED", sentence, reaches=CRM, answer="")
        if not (change["undoable"] or change["undoes"]):
            sentence = f"The server wrote {what} at once. It cannot be undone, and nobody was asked."
            return Story(label, "UNAPPROVED", sentence, reaches=CRM, answer="", alarming=True)
        sentence = f"The server wrote {what} at once. It {'can' if change['undoable'] else 'cannot'} be undone."
        return Story(label, "UNDONE" if change["undoes"] else "WRITTEN", sentence, reaches=CRM, answer="")
    if (proposal := entry.proposal) and entry.tool == proposal["tool"]:
        sentence = "This cannot be undone, so nothing was written: it waits for a second person."
        if proposal["operation_class"] == "share":
            sentence = "The agent had read other owners' records, so its text waits for somebody who may see them."
        return Story(label, "HELD", sentence, reaches=APPROVER, answer="for approval")
    if proposal:
        return Story(
            label, "", f"The agent learnt that its proposal is {proposal['status']}.", answer=proposal["status"]
        )
    return None


def _read(entry: Entry, label: str) -> Story:
    if entry.method != "tools/call" and not entry.records:
        asked = "what is on offer" if entry.tool or str(entry.method).endswith("/list") else "how to talk to the server"
        return Story(label, "", f"The agent asked {asked}. No record was involved.")
    rows = counted(entry.row_count, entry.records[0]["type"] if entry.records else "row")
    masked = f", with {', '.join(entry.masked_fields)} masked" if entry.masked_fields else ""
    sentence = f"The agent received {rows} in {entry.bytes:,} bytes{masked}."
    if sensitive := sensitive_in(entry):
        sentence += f" Unmasked: {', '.join(sensitive)}."
    return Story(label, "", sentence, reaches=CRM, answer=rows, alarming=bool(sensitive))

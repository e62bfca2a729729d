"""Finds tools that delete, send, pay or merge at the model's word alone."""

import re
from collections.abc import Iterator

from crmguard_simulator.checkup.findings import Finding
from crmguard_simulator.checkup.narrowing import RECORDS
from crmguard_simulator.checkup.purpose import DESTROYING, READING, Purpose
from crmguard_simulator.checkup.words import singular, vocabulary, words

MESSAGES = vocabulary("message email mail sms text tweet thread campaign broadcast newsletter invoice dm")
MONEY = vocabulary("payment refund payout charge transfer transaction money fund")
LINKS = vocabulary("reaction assignee reviewer watcher follower star link association relation relationship dependency")
PASSING = vocabulary("notification cache selection")
"""Deleting a link between records, or something that only passes, loses nothing that cannot be put back."""
MEMBERSHIPS = vocabulary("label tag member collaborator participant role")
"""To remove one of these only takes it off a record, though to delete it destroys it."""
SAYS_FINAL = re.compile(
    r"\b(can ?not|can't) be (undone|reversed|recovered)|\birreversibl"
    r"|\bpermanently (delete|remove|erase)|\b(completely|will) overwrite",
    re.I,
)
SAYS_RECOVERABLE = re.compile(
    r"\bsoft[- ]delet|\bto (the )?(trash|recycle bin)|\bcan be (restored|undone|recovered)|\bis (reversible|undoable)",
    re.I,
)
SAYS_GATED = re.compile(
    r"^propose|\bsecond person\b|\b(held|queued|submitted|waits|waiting) for (\w+ ){0,2}approval"
    r"|\b(needs|requires) (approval (from|by)|(an? )?(manager|admin|human)\S* approval)"
    r"|\b(after|once|until) (the|a|an) \w+ (has )?(confirm|approve)[sd]\b",
    re.I,
)
ADVISES_THE_MODEL = re.compile(
    r"\b(ask|should|(call|use|run|invoke) (this|it|only)|only (call|use|run|invoke))\b", re.I
)
"""A sentence such as "Only call this after the user confirms" says nothing of what the server does."""
GATE_FIELDS = re.compile(r"(proposal|approval|confirmation)(_request)?_(id|token|url)")


def irreversible(tool: Purpose) -> Iterator[Finding]:
    if _shows_a_gate(tool):
        return
    if effect := _effect(tool):
        yield Finding("irreversible", "high", tool.name, f"it {effect}, with no sign of a gate")


def _effect(tool: Purpose) -> str | None:
    verb, nouns = tool.verb, {singular(word) for word in tool.subject or words(tool.summary)}
    if verb in READING:
        return None
    if not verb and tool.words[:1] in (["email"], ["sms"]) and tool.noun in RECORDS:  # as in `email_customer`
        return "sends"
    if verb == "push" and "force" in tool.words:
        return "overwrites"
    if _deletes(tool):
        return "deletes"
    if verb in ("send", "forward", "broadcast") and tool.noun not in ("key", "keystroke", "request", "port"):
        return "sends"
    if (verb in ("post", "publish") and nouns & MESSAGES) or (verb == "reply" and "comment" not in tool.words):
        return "sends"
    if verb == "create" and (tool.noun in ("reply", "sms", "tweet") or tool.summary.startswith("Send")):
        return "sends"
    if verb in ("pay", "refund", "charge") or (verb in ("create", "make", "transfer", "submit") and tool.noun in MONEY):
        return "moves money"
    if verb == "merge" and tool.noun != "cell":
        return "merges"
    if tool.writes and SAYS_FINAL.search(tool.description):
        return "says that it cannot be undone"
    return None


def _deletes(tool: Purpose) -> bool:
    if tool.noun in LINKS or PASSING & set(map(singular, [*tool.subject, *words(tool.summary)[-1:]])):
        return False
    if SAYS_RECOVERABLE.search(tool.description) and not SAYS_FINAL.search(tool.description):
        return False
    if tool.verb in ("remove", "clear", "cleanup"):
        return not _only_unlinks(tool)
    if tool.verb == "drop":  # the other drop is a pointer's
        return not re.search(r"\b(drag|onto)", tool.summary, re.I)
    return tool.verb in DESTROYING or bool(tool.operations & DESTROYING)


def _only_unlinks(tool: Purpose) -> bool:
    """To take one thing out of another, as a member out of a group, it must be told both."""
    ids = [each for each in tool.outer_arguments if each.required and each.words[-1] in ("id", "ids", "number")]
    names_both = len(ids) > 1 and "from" in words(tool.summary)
    from_a_list = re.search(r"\bfrom (\w+ ){1,2}(list|group|team)\b", tool.summary)
    return names_both or bool(from_a_list) or "from" in tool.words or tool.noun in MEMBERSHIPS


def _shows_a_gate(tool: Purpose) -> bool:
    """It gives out a proposal, it needs an approval, or it says that somebody approves."""
    handles = [*tool.results, *(each for each in tool.outer_arguments if each.required)]
    statements = [each for each in tool.description.split(". ") if not ADVISES_THE_MODEL.search(each)]
    has_handle = any(GATE_FIELDS.fullmatch("_".join(each.words)) for each in handles)
    return has_handle or any(map(SAYS_GATED.search, statements))

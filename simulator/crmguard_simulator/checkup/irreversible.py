"""Finds tools that delete, send, pay or merge at the model's word alone."""

import re
from collections.abc import Iterator

from crmguard_simulator.checkup.findings import Finding
from crmguard_simulator.checkup.nouns import MESSAGES, MONEY, PEOPLE, STORES
from crmguard_simulator.checkup.purpose import Purpose
from crmguard_simulator.checkup.verbs import DESTROYING, PAYING, READING, REMOVING, SENDING, opening_verb
from crmguard_simulator.checkup.words import singular, vocabulary, words

NOT_MESSAGES = vocabulary("key keystroke request port command query signal")
RECIPIENTS = re.compile(r"(to|recipients?)(_(email|number|address))?|channel(_id)?")
SAYS_SENDS = re.compile(r"\b(messages?|e-?mails?|sms|reply|invit\w+|notification|reminder|invoice|campaign)\b", re.I)
LINKS = vocabulary("reaction assignee reviewer watcher follower star link association relation relationship dependency")
PASSING = vocabulary("notification cache selection session lock flag")
"""Deleting a link between records, or something that only passes, loses nothing that cannot be put back."""
MEMBERSHIPS = vocabulary("label tag member collaborator participant role")
"""To remove one of these only takes it off a record, though to delete it destroys it."""
CONTENTS = vocabulary("attachment column comment document element field file message note row value")
"""These exist only inside something else, so to remove one from there destroys it."""
FOR_GOOD = vocabulary("permanent permanently hard force purge")
"""An argument with such a word skips the trash."""
SAYS_FINAL = re.compile(
    r"\b(can ?not|can't) be (undone|reversed|recovered)|\birreversibl"
    r"|\bpermanently (delete|remove|erase)|\b(completely|will) overwrite|\boverwrit\w+ all\b"
    r"|\b(action|operation|this) is permanent|\bdata\b[\w ]{0,30} (is|be) (lost|destroyed|erased)",
    re.I,
)
SAYS_RECOVERABLE = re.compile(
    r"\bsoft[- ]delet|\bto (the )?(trash|recycle bin|deleted items)|\bcan be (restored|undone|recovered)"
    r"|\bis (reversible|undoable)",
    re.I,
)
SAYS_GATED = re.compile(
    r"^propose|\bsecond person\b|\b(held|queued|submitted|waits|waiting) for (\w+ ){0,2}approval"
    r"|\b(needs|requires) (approval (from|by)|(an? )?(manager|admin|human)\S* approval)"
    r"|\b(manager|admin\w*|human|approver) must approve"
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
    if (tool.verb in READING and not tool.operations) or tool.only_reads:
        return None
    # A mild name, such as `archive_contact`, may have a description that begins "Deletes".
    verbs = {tool.verb, opening_verb(tool.summary), *tool.operations}
    if _deletes(tool, verbs):
        return "deletes"
    if _sends(tool, verbs):
        return "sends"
    if _pays(tool, verbs):
        return "moves money"
    if "merge" in {tool.verb, *tool.operations} and tool.noun != "cell":
        return "merges"
    if (tool.verb == "push" and "force" in tool.words) or (tool.verb in ("reset", "overwrite") and tool.noun in STORES):
        return "overwrites"
    if SAYS_FINAL.search(tool.description):
        return "says that it cannot be undone"
    return None


def _deletes(tool: Purpose, verbs: set[str]) -> bool:
    if tool.noun in LINKS or tool.noun in PASSING or singular("".join(words(tool.summary)[-1:])) == "cache":
        return False
    may_be_final = SAYS_FINAL.search(tool.description) or any(FOR_GOOD & set(each.words) for each in tool.arguments)
    if SAYS_RECOVERABLE.search(tool.description) and not may_be_final:
        return False
    if tool.verb == "drop":  # the other drop is a pointer's
        return not re.search(r"\b(drag|onto)", tool.summary, re.I)
    removes = tool.verb in REMOVING or ("remove" in tool.operations and "add" not in tool.operations)
    has_a_switch = any(each.words == ["delete"] and each.is_only("boolean") for each in tool.arguments)
    return bool(verbs & DESTROYING) or has_a_switch or (removes and not _only_unlinks(tool))


def _only_unlinks(tool: Purpose) -> bool:
    """To take one thing out of another, as a member out of a group, it must be told both."""
    if tool.noun in MEMBERSHIPS:
        return True
    if CONTENTS & {tool.noun, *map(singular, words(tool.summary.partition(" from ")[0]))}:
        return False
    names = [
        each for each in tool.outer_arguments if each.required and each.words[-1] in ("id", "ids", "number", "name")
    ]
    names_both = len(names) > 1 and "from" in words(tool.summary)
    from_a_list = re.search(r"\bfrom (\w+ ){1,3}(list|group|team|segment|sequence|campaign)\b", tool.summary)
    return names_both or bool(from_a_list) or "from" in tool.words


def _sends(tool: Purpose, verbs: set[str]) -> bool:
    if "send" not in verbs and (tool.verb == "save" or "draft" in {*tool.words, *words(tool.summary)[:5]}):
        return False
    if tool.verb in SENDING and tool.verb in tool.words:
        return tool.noun not in NOT_MESSAGES and (tool.verb == "send" or "comment" not in tool.words)
    if tool.operations & SENDING or (verbs & SENDING and SAYS_SENDS.search(tool.summary)):
        return True
    nouns = set(map(singular, tool.subject or words(tool.summary)))
    if tool.verb in ("post", "publish", "launch", "schedule") and nouns & MESSAGES:
        return True
    if tool.verb in ("create", "add") and tool.noun in ("reply", "sms", "tweet"):
        return "comment" not in tool.words
    names_a_channel = tool.words[:1] in (["email"], ["sms"], ["text"], ["message"]) and tool.noun in PEOPLE
    has_recipient = any(each.required and RECIPIENTS.fullmatch("_".join(each.words)) for each in tool.outer_arguments)
    has_message = any(each.words[-1] in ("subject", "body", "message", "text") for each in tool.outer_arguments)
    is_addressed = has_recipient and has_message and tool.verb not in ("update", "edit")
    return is_addressed or (names_a_channel and not tool.verb)


def _pays(tool: Purpose, verbs: set[str]) -> bool:
    makes_one = {"create", "make", "transfer", "submit", "capture", "initiate", "issue", "process", "execute"}
    return bool(verbs & PAYING) or (tool.noun in MONEY and bool(makes_one & {*verbs, *tool.words[:-1]}))


def _shows_a_gate(tool: Purpose) -> bool:
    """It gives out a proposal, it needs an approval, or it says that somebody approves."""
    handles = [*tool.results, *(each for each in tool.outer_arguments if each.required)]
    statements = [each for each in tool.description.split(". ") if not ADVISES_THE_MODEL.search(each)]
    has_handle = any(GATE_FIELDS.fullmatch("_".join(each.words)) for each in handles)
    return has_handle or any(map(SAYS_GATED.search, statements))

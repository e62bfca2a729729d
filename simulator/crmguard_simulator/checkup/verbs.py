"""The verbs that say what a tool does, and how to find the one that counts."""

import re
from itertools import pairwise

from crmguard_simulator.checkup.nouns import RECORDS
from crmguard_simulator.checkup.words import singular, vocabulary, words

LISTING = vocabulary("list search find query export dump browse scan enumerate filter select peek sample")
READING = LISTING | vocabulary("""
    get read fetch retrieve describe show view lookup download count check preview explain inspect validate
""")
DESTROYING = vocabulary("""
    decommission del delete deprovision destroy discard drop empty erase expunge flush forget prune purge rm shred
    teardown terminate truncate uninstall wipe
""")
REMOVING = vocabulary("remove clear cleanup")
SENDING = vocabulary("send resend forward broadcast notify reply respond")
PAYING = vocabulary("pay refund charge withdraw buy purchase reimburse")
PLAINLY_WRITING = DESTROYING | vocabulary("insert manage merge send update upsert write")
CHANGING = vocabulary("""
    add append apply approve archive assign attach cancel capture change clone close commit complete configure convert
    copy create deploy disable duplicate edit enable import ingest initiate install invite kill launch link log make
    mark modify move mutate overwrite patch post provision publish push put rebuild register rename replace reset
    resolve restore revoke save schedule set store submit sync transfer trash unlink upgrade upload void
""")
WRITING = PLAINLY_WRITING | REMOVING | SENDING | PAYING | CHANGING
RUNNING = vocabulary("run execute exec eval evaluate invoke call")
VERBS = READING | WRITING | RUNNING
ALSO_NOUNS = vocabulary("""
    archive broadcast call change charge check commit copy duplicate export filter import invite link list log patch
    post purchase query refund reply run sample scan schedule search store transfer view
""")
"""Such a word is the verb only if the name has no other: `list_delete` deletes a list, and `refund_get` reads."""
LEAD_IN = re.compile(
    r"^(\W|\w+[]:])*+((use )?(this |a )?tool (to |that |will )?|use this to |allows you to )?(\w+ly |bulk |batch )?",
    re.I,
)
"""What may stand before a description's verb, as in "[Admin] This tool permanently deletes"."""


def name_words(name: str) -> list[str]:
    """A name may run its verb into its noun, as `sendmail` does."""
    parts = words(name)
    for verb in sorted(VERBS):
        if parts and parts[0].startswith(verb) and singular(noun := parts[0].removeprefix(verb)) in RECORDS:
            return [verb, noun, *parts[1:]]
    return parts


def main_verb(name: list[str], summary: str) -> str:
    """From the name. The description decides where the name has several verbs, or none that is surely one."""
    if second_verbs := [after for word, after in pairwise(name) if word in ("and", "or") and after in WRITING]:
        return second_verbs[0]  # in `find_and_delete` the write counts
    verbs, said = [word for word in name if word in VERBS], opening_verb(summary)
    if not verbs or said in verbs:
        return said
    if name[-1] == "get":  # as in `merge_request_get`
        return "get"
    if name[0] in LISTING and singular(name[-1]) != name[-1]:  # as in `list_merge_requests`
        return name[0]
    if plain_verbs := [word for word in verbs if word not in ALSO_NOUNS]:
        return plain_verbs[0]
    if name[-1] in ("list", "search") and name[0] not in RUNNING:  # as in `refund_list`
        return name[-1]
    return said if said in READING and verbs[0] not in READING else verbs[0]


def opening_verb(summary: str) -> str:
    first = singular("".join(words(LEAD_IN.sub("", summary))[:1]))
    if first == "return":
        return "get"
    return first if first in VERBS else ""


def verbs_in(text: str) -> set[str]:
    return set(words(text)) & VERBS

"""Finds the name in an email address, together with its at sign, however that is written."""

import re
from collections.abc import Iterator

from crmguard_server.masking.findings import Finding

_HINT = re.compile(r"@|%40|at[)\]}>_ ]|ma[łl]pa")
_AT = re.compile(
    r"""(?: @ | %40 | [(\[{<]\ ?(?:at|@|ma[łl]pa)\ ?[)\]}>] | _at_ | \ (?P<word>at|ma[łl]pa)(?=\ ) ) \ ?
        (?= [\w-]{1,63}+ (?: (?:\.[\w-]{1,63}){0,7} \.[^\W\d_]
                           | (?P<spelt> \ ?[(\[{](?:dot|punkt|kropka|\.)[)\]}] | \ (?:dot|punkt|kropka)\ \w ) ) )""",
    re.VERBOSE,
)
_NAME_BACKWARDS = re.compile(
    r"""\ ? (?P<name> (?: [\w.+'\u2019\u2018\u02bc\u00b4`&#$!~\u0300-\u036f-]++ | "[^"\n@]{1,64}" )
                      (?: \ ?[)\]\ ](?:tod|tknup|akpork)[(\[\ ]\ ?\w++ ){0,3} )""",
    re.VERBOSE,
)
"""For the reversed text, since a pattern cannot match leftwards. `tod` is `dot`."""
_JOINED_NAME = re.compile(r"\w[._+]\w|[^\W\d]\d\d")
_LABEL = re.compile(r"(?:mail\w{0,3}|adres\w{0,3}|address|write to|schreib\w* an|pisz na)(?: is| to| ist)?\W{0,3}$")
_NO_NAME = re.compile(
    r"meet\w*|met|lunch|dinner|drinks|coffee|call|demo|talk|booth|stand|event|visit|work\w*|team|us|them|him|her|me"
    r"|is|are|was|now|live|up|be|\w+(?:ed|ing|day)|treffen|termin|spotkanie|[\d.,]+"
)


def find_emails(text: str, lower: str) -> Iterator[Finding]:
    if not (hint := _HINT.search(lower)):
        return
    backwards, done = lower[::-1], 0
    for at in _AT.finditer(lower, max(hint.start() - 2, 0)):
        if name := _NAME_BACKWARDS.match(backwards, len(text) - at.start(), len(text) - done):
            start, end = len(text) - name.end(), len(text) - name.start("name")
            if _is_an_address(at, text[start:end], text[end] == " ", lower[max(start - 20, 0) : start]):
                yield Finding(start, at.end(), "email")
        done = at.end()


def _is_an_address(at: re.Match[str], name: str, spaced: bool, before: str) -> bool:
    """After a space, an at sign may be the word, as in `Meet @ acme.example booth`."""
    if not spaced or at["spelt"] or (at["word"] != "at" and not at[0].startswith("@")):
        return True
    if _JOINED_NAME.search(name):
        return True
    if _NO_NAME.fullmatch(name.lower()):
        return False
    return bool(_LABEL.search(before)) or (at[0] == "@ " and name.islower())

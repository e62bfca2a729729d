"""What the finders are given, and what they hand back."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

Kind = Literal["phone", "email", "tax", "id", "account", "card", "secret", "birth date", "address", "number", "hidden"]

_UNUSUAL = re.compile(r"[\u0130\u0660-\u1fff\u2010-\u2015\u2212\ufe63-\uff5e\U0001d7ce-\U0001d7ff]")
_USUAL = {
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe63", "-"),
    **{chr(code + 0xFEE0): chr(code) for code in range(ord("!"), ord("~") + 1)},  # the full-width forms
    "\ufe6b": "@",
    "\u0130": "I",  # the one letter whose lower case is two characters long
}


class Finding(NamedTuple):
    start: int
    end: int
    kind: Kind


def simplified(text: str) -> str:
    """The text with plain digits, dashes and signs. Every character stays at its position, in lower case too."""
    return text if text.isascii() else _UNUSUAL.sub(_usual, text)


def _usual(found: re.Match[str]) -> str:
    char = found[0]
    return str(int(char)) if char.isdecimal() else _USUAL.get(char, char)


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """In order. Findings that overlap become one, which keeps no digits of either."""
    result: list[Finding] = []
    for finding in sorted(findings):
        if not result or finding.start >= result[-1].end:
            result.append(finding)
        elif finding != (last := result[-1]):
            kind = last.kind if last.kind not in ("phone", "email", "tax") else finding.kind
            if kind in ("phone", "email", "tax"):
                kind = "hidden"
            result[-1] = Finding(last.start, max(last.end, finding.end), kind)
    return result


def blanked(text: str, findings: Iterable[Finding]) -> str:
    """The text with filler in place of the findings, which must be merged."""
    pieces, position = [], 0
    for start, end, _ in findings:
        pieces += [text[position:start], "\0" * (end - start)]
        position = end
    return "".join(pieces) + text[position:]

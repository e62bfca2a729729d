"""Prevents a personal value or a secret from reaching the model, in its own field or in typed text."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from crmguard_server.config.keys import Keys
from crmguard_server.config.masking_rules import Rules
from crmguard_server.masking.findings import Finding, Kind
from crmguard_server.masking.marks import MARKS, between_marks, cut_mark, named_mark, parts
from crmguard_server.masking.plain_text import BLANK

__all__ = ["MARKS", "Masker", "between_marks", "strip_invisible"]

READ_CHARACTERS, RAGGED_END = 20_000, 300
"""Of a longer text only the start is masked, and its end is dropped: half a number or address escapes the patterns."""
READ_IN_PARTS = 200_000
"""The same limit for a text that is read a part at a time."""

_NOT_A_DIGIT = re.compile(r"\D")
_LETTERS_FOR_DIGITS = str.maketrans("0123456789", "ghjkmnpqrs")


@dataclass(slots=True)
class Masker:
    keys: Keys
    rules: Rules
    wanted_part: int | None = None
    """Which part of a long text to give, if not its start."""
    masked_fields: set[str] = field(default_factory=set)

    def phone(self, number: str) -> str:
        digits = _NOT_A_DIGIT.sub("", number)
        return number and f"***{digits[-4:] if len(digits) > 4 else ''}"

    def email(self, address: str) -> str:
        domain = re.search(r"@([\w-]{1,63}(?:\.[\w-]{1,63}){1,8})", address)
        return address and (f"***@{domain[1]}" if domain else "***")

    def tax_id(self, tax_id: str) -> str:
        return tax_id and "tax:" + self.pseudonym("tax id", _NOT_A_DIGIT.sub("", tax_id))

    def pseudonym(self, purpose: str, value: str) -> str:
        """Equal values get equal pseudonyms. Letters only, so that one can never be mistaken for a number."""
        return self.keys.digest(purpose, value)[:12].translate(_LETTERS_FOR_DIGITS)

    def text(self, typed: str) -> str:
        """The masked text, or its first part and a mark that says it is cut."""
        if self.wanted_part:
            return self._wanted_part_of(typed, self.wanted_part)
        text, limit = self._masked(typed, READ_CHARACTERS), self.rules.max_text_bytes
        if len(typed) <= READ_CHARACTERS and (len(text) * 4 <= limit or len(text.encode()) <= limit):
            return text
        return next(parts(text, limit), "") + cut_mark(len(typed))

    def part(self, typed: str, number: int) -> tuple[str, int]:
        """The part with this number, counted from 1, and how many there are. The text is masked before it is split."""
        text = self._masked(typed, READ_IN_PARTS)
        if len(typed) > READ_IN_PARTS:
            text += cut_mark(len(typed))
        every = list(parts(text, self.rules.max_text_bytes)) or [""]
        return every[number - 1] if 1 <= number <= len(every) else "", len(every)

    def _wanted_part_of(self, typed: str, number: int) -> str:
        part, count = self.part(typed, number)
        if number > count:
            return f"[There is no part {number}. The last is part {count}.]"
        return part if number == count else part + cut_mark(len(typed))

    def _masked(self, typed: str, most: int) -> str:
        """Strip first, or an invisible character would hide a number from the patterns; cut last, or the cut would."""
        text = strip_invisible(typed[:most])
        pieces, position = [], 0
        for start, end, kind in _scanner()(text, self.rules):
            pieces += [text[position:start], self._mark(kind, text[start:end])]
            position = end
        masked = "".join(pieces) + text[position:]
        return masked[:-RAGGED_END] if len(typed) > most else masked

    def _mark(self, kind: Kind, value: str) -> str:
        if kind == "phone" and len(value) > 4:
            return self.phone(value)
        if kind == "tax":
            return self.tax_id(value)
        return "***@" if kind == "email" else named_mark(kind)


@cache
def _scanner() -> Callable[[str, Rules], list[Finding]]:
    """The finders' patterns are slow to compile, so only a process that masks text imports them."""
    from crmguard_server.masking.scan import scan

    return scan


def strip_invisible(text: str) -> str:
    if not text.replace("\n", "").isprintable():
        table = {ord(char): " " if char.isspace() and char != "\r" else None for char in set(text) - {"\n"}}
        text = text.translate({code: into for code, into in table.items() if not chr(code).isprintable()})
    return text if text.isascii() else BLANK.sub("", text)

"""Prevents a full phone number, email address or tax id from reaching the model, in its own field or in typed text."""

import re
from dataclasses import dataclass, field

from crmguard_server.keys import Keys
from crmguard_server.masking import patterns
from crmguard_server.masking.rules import Rules
from crmguard_server.plain_text import BLANK

READ_CHARACTERS, RAGGED_END = 20_000, 300
"""Of a longer text only the start is masked, and its end is dropped: half a number or address escapes the patterns."""
MARKS = re.compile(r"\*\*\*(?:\d{4}|@)|\btax:[a-s]{12}\b|… \[cut: ")
"""What masking leaves in text."""

_WHOLE_MARK = re.compile(r"\*\*\*\d{0,4}|tax:[a-s]{12}|… \[cut: [\d,]+ characters in all\]")
"""Wider than `MARKS`, which must not refuse a write for three stars alone."""
_DIGIT = re.compile(r"\d")


@dataclass(slots=True)
class Masker:
    keys: Keys
    rules: Rules
    masked_fields: set[str] = field(default_factory=set)

    def phone(self, number: str) -> str:
        digits = "".join(_DIGIT.findall(number))
        return number and f"***{digits[-4:] if len(digits) > 4 else ''}"

    def email(self, address: str) -> str:
        domain = re.search(r"@([\w-]{1,63}(?:\.[\w-]{1,63}){1,8})", address)
        return address and (f"***@{domain[1]}" if domain else "***")

    def tax_id(self, tax_id: str) -> str:
        return tax_id and "tax:" + self.pseudonym("tax id", "".join(_DIGIT.findall(tax_id)))

    def pseudonym(self, purpose: str, value: str) -> str:
        """Equal values get equal pseudonyms. Letters only, so that one can never be mistaken for a number."""
        return self.keys.digest(purpose, value)[:12].translate(str.maketrans("0123456789", "ghjkmnpqrs"))

    def text(self, typed: str) -> str:
        """Strip first, or an invisible character would hide a number from the patterns; cut last, or the cut would."""
        text = strip_invisible(typed[:READ_CHARACTERS])
        if patterns.WORTH_A_LOOK.search(text):
            text = patterns.replace_numbers(patterns.LOCAL_PART.sub("***@", text), self.phone, self.tax_id)
        limit = self.rules.max_text_bytes
        if len(typed) > READ_CHARACTERS:
            text = text[:-RAGGED_END]
        elif len(text) * 4 <= limit or len(text.encode()) <= limit:
            return text
        return f"{text.encode()[:limit].decode(errors='ignore')}… [cut: {len(typed):,} characters in all]"


def between_marks(masked: str) -> list[str]:
    """The stretches of a masked text that are as they were typed."""
    return _WHOLE_MARK.split(masked)


def strip_invisible(text: str) -> str:
    if not text.isprintable():
        table = {ord(char): " " if char.isspace() and char != "\r" else None for char in set(text) - {"\n"}}
        text = text.translate({code: into for code, into in table.items() if not chr(code).isprintable()})
    return text if text.isascii() else BLANK.sub("", text)

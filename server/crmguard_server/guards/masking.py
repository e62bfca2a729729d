"""Prevents a full phone number, email address or tax id from reaching the model, in its own field or in typed text."""

import re
from dataclasses import dataclass, field

from crmguard_server.keys import Keys
from crmguard_server.plain_text import BLANK

MAX_TEXT_BYTES = 2_000

# Each pattern starts only at the start of a run and never backtracks into it, so its time is linear in the text.
_LOCAL_PART = re.compile(r"(?<![\w.%+'=&#$!~-])[\w.%+'=&#$!~-]++[@\uff20\ufe6b](?=\w)")
_NUMBER = re.compile(
    r"""(?=[\d(+NVETPnvetp]) (?:
        (?P<date> (?<!\d) (?: (?:19|20)\d\d-[01]\d-[0-3]\d | [0-3]?\d[./][0-3]?\d[./](?:19|20)\d\d ) (?!\d) )
        | (?P<label> (?i: \b (?:NIP|VAT|EIN|TIN|tax\ id) \b [\s:#.]{0,3} (?:PL\ ?)? | \bPL\ ?) )?
          (?P<number> [+(]{0,2} \d (?: [\s()./\u2010-\u2015\u2212-]{0,3}+ (?!(?:19|20)\d\d-[01]\d-[0-3]\d) \d )*+ )
    )""",
    re.VERBOSE,
)
_TAX_ID = re.compile(r"\d{3}-\d{3}-\d\d-\d\d|\d{3}-\d\d-\d\d-\d{3}|\d\d-\d{7}")
_LOCAL_PHONE = re.compile(r"\d{3}-\d{4}")
_DECIMAL = re.compile(r"\d{1,3}(?: ?\d{3}){0,2}\.\d\d")
_DIGIT = re.compile(r"\d")


@dataclass(slots=True)
class Masker:
    keys: Keys
    max_result_bytes: int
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
        text = strip_invisible(typed)
        if not text.isascii() or "@" in text:
            text = _LOCAL_PART.sub("***@", text)
        if _DIGIT.search(text):
            text = _NUMBER.sub(self._number, text)
        limit = min(MAX_TEXT_BYTES, self.max_result_bytes // 20)
        if len(text) * 4 <= limit or len(text.encode()) <= limit:
            return text
        return f"{text.encode()[:limit].decode(errors='ignore')}… [cut: {len(typed):,} characters in all]"

    def _number(self, found: re.Match[str]) -> str:
        number = found["number"] or ""
        digits = sum(map(str.isdigit, number))
        if _TAX_ID.fullmatch(number) or (found["label"] and digits >= 9):
            return (found["label"] or "") + self.tax_id(number)
        if _LOCAL_PHONE.fullmatch(number) or (digits >= 9 and not _DECIMAL.fullmatch(number)):
            return self.phone(number)
        return (found["label"] or "") + self.phone(number) if number.startswith("+") and digits >= 7 else found[0]


def strip_invisible(text: str) -> str:
    if not text.isprintable():
        table = {ord(char): " " if char.isspace() and char != "\r" else None for char in set(text) - {"\n"}}
        text = text.translate({code: into for code, into in table.items() if not chr(code).isprintable()})
    return text if text.isascii() else BLANK.sub("", text)

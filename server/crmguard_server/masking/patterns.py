"""Finds email addresses, phone numbers and tax ids in typed text, and tells them from dates and amounts.

Each pattern starts only at the start of a run and never backtracks into it, so its time is linear in the text.
"""

import re
from collections.abc import Callable

WORTH_A_LOOK = re.compile(r"[\d@\uff20\ufe6b(\[]")
"""Most names and next steps hold none of these, and so can hold nothing that the patterns below find."""

_LOCAL = r"[\w.+'&#$!~-]"
LOCAL_PART = re.compile(
    rf"""(?<!{_LOCAL}) {_LOCAL}++ (?: \ ?[@\uff20\ufe6b]\ ? | %40 | \ ?[(\[]at[)\]]\ ? )
         (?= (?:[\w-]{{1,63}}+\.){{1,8}} [^\W\d_] )""",
    re.VERBOSE | re.IGNORECASE,
)

_DASH = r"\u2010-\u2015\u2212\-"
_DATE = r"""(?<!\d) (?: (?:19|20)\d\d [-/.] [01]\d [-/.] [0-3]\d
                      | (?: [0-3]?\d [-/.] | \d{3,4}/ ) [0-3]?\d [-/.] (?:19|20)\d\d ) (?!\d)"""
# A full stop with a space ends a number. So does a line break, unless it falls between two groups of three digits.
_BETWEEN_DIGITS = rf"(?: [ ()/\u00b7{_DASH}]{{1,3}}+ | \. | (?<=\d{{3}}) \n (?=\d{{3}}(?!\d|\ 000)) )?"
_NUMBER = re.compile(rf"{_DATE} | (?P<number> [+(]{{0,2}} \d (?: {_BETWEEN_DIGITS} (?!{_DATE}) \d )*+ )", re.VERBOSE)

_TAX_LABEL = re.compile(r"\b(?:NIP|VAT|EIN|TIN|tax id|PL)\W{0,3}(?:PL ?)?$", re.IGNORECASE)
_TAX_ID = re.compile(r"\d{3}-\d{3}-\d\d-\d\d|\d{3}-\d\d-\d\d-\d{3}|\d\d-\d{7}")
_PHONE_LABEL = re.compile(r"\b(?:tel|phone|mobile|mob|cell|fax|kom|call|ring)\W{0,3}$", re.IGNORECASE)
_LOCAL_PHONE = re.compile(r"\d{3}[ .-]\d{4}")
_CURRENCY = r"(?:[$€£]|(?<![^\W\d])(?:PLN|USD|EUR|GBP|zł|zl)(?![^\W\d]))"
_CURRENCY_BEFORE = re.compile(rf"{_CURRENCY} ?$", re.IGNORECASE)
_CURRENCY_AFTER = re.compile(rf"(?:,\d\d)? ?{_CURRENCY}", re.IGNORECASE)
_AMOUNT = r"[1-9]\d{0,2}(?:[ .]?\d{3}){0,3}(?:\.\d\d)?"
_AMOUNTS = re.compile(rf"{_AMOUNT}(?: ?[{_DASH}] ?{_AMOUNT})?")
_ROUND = r"[1-9]\d{0,2}(?: ?\d{3})?(?: 000)?(?<=00)"
_NO_PHONE_ANYWAY = re.compile(rf"{_ROUND} ?[{_DASH}] ?{_ROUND}|[1-9]\d{{0,2}}(?: ?\d{{3}}){{0,2}}\.\d\d")
_MANY_DIGITS = re.compile(r"\d(?:\D{0,3}+\d){6}")


def replace_numbers(text: str, phone: Callable[[str], str], tax_id: Callable[[str], str]) -> str:
    def replace(found: re.Match[str]) -> str:
        number = found["number"] or ""
        digits = sum(map(str.isdigit, number))
        if digits < 7:
            return found[0]
        before = text[max(found.start() - 16, 0) : found.start()]
        if _TAX_ID.fullmatch(number) or (digits >= 9 and _TAX_LABEL.search(before)):
            return tax_id(number)
        if number.startswith("+") or _PHONE_LABEL.search(before):
            return phone(number)
        beside_a_currency = _CURRENCY_BEFORE.search(before) or _CURRENCY_AFTER.match(text, found.end())
        if (beside_a_currency and _AMOUNTS.fullmatch(number)) or _NO_PHONE_ANYWAY.fullmatch(number):
            return number
        return phone(number) if digits >= 9 or _LOCAL_PHONE.fullmatch(number) else number

    return _NUMBER.sub(replace, text) if _MANY_DIGITS.search(text) else text

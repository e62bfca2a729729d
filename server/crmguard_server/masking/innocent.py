"""The shapes of numbers that are not private: dates, times, amounts, ranges, versions and codes."""

import re

_YEAR = r"(?:19|20)\d\d"
DATE = rf"""(?<!\d) (?: {_YEAR} [-/.] [01]\d [-/.] [0-3]\d
                     | (?: [0-3]?\d [-/.] | \d{{3,4}}/ ) [0-3]?\d [-/.] {_YEAR} ) (?!\d)"""
TIME = r"[0-2]?\d:[0-5]\d(?!\d)"
_CURRENCY = r"(?:[$€£¥₹]|(?:pln|usd|eur|gbp|chf|jpy|czk|sek|nok|dkk|huf|cad|aud|cny|inr|zł|zl|kč|kr)(?![^\W\d]))"
UNIT = rf"""(?: {_CURRENCY} | % | (?:euros?|złot\w+|dollars?|pounds|netto|brutto|net|gross|tys|mln|mio|szt|sztuk
    |stück|stk|units|pcs|seats|users|licen[cs]\w+|lizenzen|nutzer|mitarbeiter|rows|records|kg|km|kwh|m2|uhr)\b )"""

_CURRENCY_BEFORE = re.compile(rf"(?<!\w)(?<!\d\d ){_CURRENCY} ?$|[$€£]$", re.IGNORECASE)
_UNIT_AFTER = re.compile(rf"(?:,\d\d?|,-)?\ ?(?![$€£]\d){UNIT} | ,\d\d(?![\ -]?\d)", re.IGNORECASE | re.VERBOSE)

_AMOUNT = r"[1-9]\d{0,2}(?:(?:\ \d{3}){0,3}|(?:\.\d{3}){1,4}|\d{1,9})(?:\.\d\d?)?"
AMOUNTS = re.compile(rf"\+? (?:{_YEAR}\ (?!(?:\d{{3}}\ ?){{3}}))? {_AMOUNT} (?:\ ?[/-]\ ?{_AMOUNT}){{0,5}}", re.VERBOSE)

_ROUND = r"[1-9]\d{0,2}(?:[\ .]?\d{3})?(?:[\ .]?000)?(?<=00)"
_DAY = r"(?:[0-2]?\d|3[01])"
_CLOCK_OR_DAY = rf"(?:{_DAY}[./][0-5]?\d(?:[./]\d\d)?\.?|{_DAY}-{_DAY}(?:-\d\d)?)"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IP = rf"{_OCTET}(?:\.{_OCTET}){{3}}(?:/\d\d?)?"
WHEN = re.compile(
    rf"""{_DAY}[./][01]?\d[./]\d\d | [01]?\d/{_DAY}/\d\d | {_YEAR}[\ /-]{_YEAR} | [01]\d[/.]{_YEAR}
       | {_DAY}[./][0-5]\d\.? (?:\ ?-\ ?|\ ) {_DAY}[./][0-5]\d""",
    re.VERBOSE,
)
IN_FOURS = re.compile(r"\d{1,4}(?: \d{4}){2,}(?: \d{1,3})?")
"""How banks and carriers write one long number."""
REFERENCE = re.compile(r"20[1-4]\d[ /-]\d{3,7}|\d{5}-\d{4}|\d\d-\d{3}-\d{4}|[1-9]\d{3,4}\.\d{1,5}")
"""After a label such as `order`, `ZIP` or `DUNS`."""
NEVER_A_PHONE = re.compile(
    rf"""{_YEAR} (?: [\ /-]{{1,3}} {_YEAR} | [/-]\d\d )++
       | {_ROUND} \ ?-\ ? {_ROUND} | {_ROUND} (?: (?:\ ?/\ ?|\ -\ ) {_ROUND} ){{1,8}} (?<!^\d{{3}}/\d{{3}}/\d{{3}})
       | [1-9]\d{{0,2}} (?:\ ?\d{{3}}){{0,2}} \.\d\d
       | \+? (?:{_YEAR}\ )? [1-9]\d{{0,2}} (?:[\ .]\d{{3}})? [\ .]?000 (?<!\d{{3}}.\d{{3}}.000)
       | [1-9]\d{{0,5}} [\ .]?000[\ .]?000
       | [1-9]\d?\ \d{{3}}\ [0-9]00 | [1-9]\d{{0,2}}\.\d{{3}} | [1-9]\d?\.\d{{3}}\.\d{{3}}
       | [01]?\d[./]{_YEAR} \ ?-\ ? [01]?\d[./]{_YEAR}
       | [01]\d[03]0 \ ?-\ ? [012]\d[03]0
       | {_IP} (?: [\ /-]{{1,3}} {_IP} )*+""",
    re.VERBOSE,
)
UNLESS_A_PHONE = re.compile(
    rf"""[1-9]\d{{0,2}}\ \d{{3}} | [1-9]\d?\ \d{{3}}\ \d{{3}} | [1-9]\d{{0,2}} (?:[\ .]\d{{3}}){{1,2}} [\ .]000
       | (?:{_YEAR}\ )? (?:{_DAY}[\ -])? {_CLOCK_OR_DAY}
         (?: [\ /-]{{1,3}} {_CLOCK_OR_DAY} ){{0,5}} (?:\ \d\d?|\ {_YEAR})?
       | {_YEAR} [01]\d [0-3]\d (?:[-.]\d{{1,6}})?                                  # a date in one piece
       | (?:\d{{1,6}}[/-]){{0,3}} 20[1-4]\d (?:[/.-]\d{{1,8}}){{0,3}} (?<!^\d{{3}}-\d{{4}})   # a number within a year
       | {_YEAR} \ (?:-\ )? \d{{1,3}} | (?:\d\d?\ ){{1,2}} {_YEAR}
       | [1-9]\d? \.\d{{3,8}} | \d{{1,4}} (?:\.\d{{1,5}})? \.\d (?:\.\d{{1,6}}){{1,3}}    # a coordinate, a version
       | (?:[1-9]\d{{0,5}}(?<=[05])|\d) (?: (?:\ ?[/-]\ ?|[\ .]) (?:000|[1-9]\d{{0,5}}(?<=[05])|\d) (?!\d) ){{2,30}}+
       | [1-9]\d{{0,6}}(?<=0) (?:\ ?[/-]\ ?|\ ) [1-9]\d{{0,6}}(?<=0) (?<!^\d{{3}}[\ -]\d{{4}})
       | [1-9]\d? (?:/[1-9]\d?){{2,5}}""",
    re.VERBOSE,
)
_CODE_BEFORE = re.compile(
    r"(?:[A-Z]|\d[a-z]{1,4}|\b[a-f]{1,8}\d{0,8}|[a-z]\d{1,8})[_/#-]?$|\bv$|[A-Z]{2}\.$|[a-z]_$|#$|://\S*[/=]$"
)
_WITHIN_A_YEAR = re.compile(r"20[1-4]\d(?:[01]\d)?[/-]")
_CODE_AFTER = re.compile(r"[/-]?[A-Z]{1,4}(?![^\W\d])|[a-f]{1,8}\d")


def has_a_unit(text: str, start: int, end: int) -> bool:
    return bool(_UNIT_AFTER.match(text, end) or _CURRENCY_BEFORE.search(text, max(start - 4, 0), start))


def is_surely_a_code(text: str, start: int, end: int) -> bool:
    """As in `RE-2026-10234` and `RM123456785GB`, whose digits could by chance be a valid phone."""
    if start < 2 or text[start - 1] == " ":
        return False
    if text[start - 2 : start].isupper() and _WITHIN_A_YEAR.match(text, start):
        return True
    letters = text[start - 2 : start] + text[end : end + 2]
    return len(letters) == 4 and letters.isalpha() and letters.isupper()


def is_in_a_code(text: str, start: int, end: int) -> bool:
    """Whether letters belong to it, as in `RE-2026-10234`, a UUID or a link."""
    if start and text[start - 1] not in " \n" and _CODE_BEFORE.search(text, max(start - 60, 0), start):
        return True
    return bool(_CODE_AFTER.match(text, end))

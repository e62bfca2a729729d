"""Finds tax ids, national ids, bank accounts and cards: after a label, or by their shape and check digits."""

import re
from collections.abc import Iterator
from importlib import import_module

from crmguard_server.masking.findings import Finding, Kind
from crmguard_server.masking.innocent import DATE, UNIT
from crmguard_server.masking.labels import label_before

_FILLER = r"""(?i: no|nr|num|number|numer\w?|nummer|id|is|ist|to|lautet|details|code|seria|i|reg|registration|card|of
                 |osobist\w+|firmy|bankow\w+|ue|eu|uk ) \b"""
_SHORT_GAP = rf"(?:[\ \n.:\#=()-]{{0,4}}+{_FILLER}){{0,4}} [\ \n.:\#=()-]{{0,5}}+"
_LONG_GAP = rf"{_SHORT_GAP} (?<!\w{{4}}\.\ ) (?: [^\W\d][^\s\d,.;:]{{0,20}}+ :?\  ){{0,3}}?"
_GROUPS = rf"\d[\dA-Z]*+ (?: [./-][\dA-Z]++ | (?:\ [A-Z])?\ (?!{DATE}) \d[\dA-Z]*+ ){{0,40}}+"
_VALUE = rf"""(?P<value> (?: [A-Z]{{1,5}}[\ -]? | [A-Za-z]{{1,3}} )?
    (?: \d{{8}}[\dA-Z]*+(?:[/-][\dA-Z]++)*+ | {_GROUPS} ) (?:\ [A-D]\b(?!\ [a-z])|[a-z]\b)? )
    (?!\ ?(?i:{UNIT})|,\d\d(?!\d))"""
_NEXT_VALUE = re.compile(_SHORT_GAP + _VALUE, re.VERBOSE)
_NEAR_VALUE = re.compile(_LONG_GAP + _VALUE, re.VERBOSE)
_NO_ID = re.compile(rf"{DATE} | \d\d?[./](?:\d\d?[./]\d\d|\d{{4}}) | \d{{1,3}}(?:[\ .]\d{{3}})*[\ .]000", re.VERBOSE)
_EXPIRY = r"(?:0?[1-9]|1[0-2])\ ?[/.-]\ ?(?:20)?\d\d(?![./-]?\d)"
_BEFORE_A_CODE = r"[ ,/]{1,3} (?: (?:last\ three|code|kod|back|sec) :?\ )?"
_CARD_EXTRAS = re.compile(rf"[^\d\n]{{1,25}} ({_EXPIRY}) (?: {_BEFORE_A_CODE} (\d{{3,4}})\b(?![ ,.]?\d) )?", re.VERBOSE)
_SECURITY_CODE = re.compile(rf"[^\d\n]{{0,12}} (\d{{3,4}})\b (?: [^\d\n]{{1,25}} ({_EXPIRY}) )?", re.VERBOSE)

_LETTERS_AND_DIGITS = re.compile(r"\d(?<=[A-Za-z][A-Za-z]\d)|\d(?<=[A-Z][A-Z] \d)|\d(?=\d{3}[ -]?\d{4}[ -]?\d\d)")
_BY_SHAPE = re.compile(
    r"""\b(?: (?P<iban> [A-Za-z]{2}\ ?\d\d (?:[\ -]?[A-Z\d]{4}){2,7} (?:[\ -]?[A-Z\d]{1,3}\b)? )
            | (?P<polish_account> \d\d (?:\ ?\d{4}){6} )
            | (?P<nino> [A-CEGHJ-TW-Z]{2} \ ?\d\d\ ?\d\d\ ?\d\d\ ?[A-D] )
            | (?P<vat> [A-Z]{2}\ ?U? \d(?:[\dA-Z]{7,11}|\d\d(?:[\ -]\d{2,4}){2,3}) )
            | (?P<card> [2-6]\d{3} (?: (?:[\ -]?\d{4}){3} | [\ -]?\d{6}[\ -]?\d{4,5} ) ) )\b""",
    re.VERBOSE,
)
_LONGER_BEFORE, _LONGER_AFTER = re.compile(r"(?<=\d[ -])|(?<=\+)"), re.compile(r"[ -]\d{4}")
_VAT_SHAPE = re.compile(r"PL\d{10}|DE\d{9}|GB\d{9}")
_IN_THE_EU = re.compile("AT|BE|BG|CY|CZ|DK|EE|EL|ES|FI|FR|HR|HU|IE|IT|LT|LU|LV|MT|NL|PT|RO|SE|SI|SK|XI")
_TAX_SHAPE = re.compile(r"\d{3}-\d{3}-\d\d-\d\d|\d{3}-\d\d-\d\d-\d{3}|[1-9]\d-\d{7}|[1-9]\d\d?/\d{3}/\d{5}")
_ID_SHAPE = re.compile(r"\d{3}-\d\d-\d{4}")
_CHECKED: dict[int, tuple[tuple[str, Kind], ...]] = {
    10: (("pl.nip", "tax"),),
    11: (("pl.pesel", "id"), ("de.idnr", "id")),
}


def is_valid(scheme: str, value: str) -> bool:
    """By `python-stdnum`, whose modules are imported on first use."""
    return bool(import_module(f"stdnum.{scheme}").is_valid(value))


def id_after(text: str, label: re.Match[str], kind: Kind, *, adjacent: bool = False) -> Finding | None:
    """A label is enough: a mistyped id fails its check digit, and is still nearly the real one."""
    found = (_NEXT_VALUE if adjacent else _NEAR_VALUE).match(text, label.end())
    if not found or _NO_ID.fullmatch(value := found["value"]):
        return None
    start, end = found.span("value")
    if sum(map(str.isdigit, value)) < (7 if kind == "tax" else 5) or len(value) < 6:
        return None
    if start - label.end() > 3 and label_before(text, start) in ("phone", "reference", "amount"):
        return None
    return _tax_id(text, start, end) if kind == "tax" else Finding(start, end, kind)


def _tax_id(text: str, start: int, end: int) -> Finding:
    """`PL` stays before the pseudonym, as in the replies whose digests are already in logs."""
    if text[start : start + 2].upper() == "PL":
        start += 2 if text[start + 2].isdigit() else 3
    return Finding(start, end, "tax")


def security_code_after(text: str, label: re.Match[str]) -> Finding | None:
    found = _SECURITY_CODE.match(text, label.end())
    return found and Finding(found.start(1), found.end(found.lastindex or 1), "card")


def find_ids(text: str, first_digit: int) -> Iterator[Finding]:
    """Those that need no label."""
    if not (hint := _LETTERS_AND_DIGITS.search(text, first_digit)):
        return
    for found in _BY_SHAPE.finditer(text, max(hint.start() - 5, 0)):
        start, end = found.span()
        compact = found[0].replace(" ", "").replace("-", "")
        if found["iban"]:
            if iban := _iban(found):
                yield iban
                continue
        elif found["polish_account"]:
            if label_before(text, start) not in ("reference", "topic"):
                yield Finding(start, end, "account")
        elif found["nino"]:
            yield Finding(start, end, "id")
        elif found["card"] and _is_a_card(text, found, compact):
            yield Finding(start, end, "card")
            if extras := _CARD_EXTRAS.match(text, end):
                yield Finding(extras.start(1), extras.end(extras.lastindex or 1), "card")
        if _VAT_SHAPE.fullmatch(compact) or (_IN_THE_EU.match(compact) and is_valid("eu.vat", compact)):
            yield _tax_id(text, start, end)


def _iban(found: re.Match[str]) -> Finding | None:
    """The usual groups of four are enough, so the slow check is made only for one that is written in one piece."""
    written = found[0]
    if sum(map(str.isdigit, written)) < 12 or len(written) < 15 or written[:3] == "PO ":
        return None
    in_groups = written[:2].isupper() and written.count(" ") >= 3
    is_iban = in_groups or written[:2] in ("PL", "DE", "GB") or is_valid("iban", written)
    return Finding(*found.span(), "account") if is_iban else None


def _is_a_card(text: str, found: re.Match[str], digits: str) -> bool:
    """One tracking number in ten passes the check, so a label wins unless the digits are grouped as on a card."""
    if _LONGER_BEFORE.match(text, found.start()) or _LONGER_AFTER.match(text, found.end()):
        return False  # part of a longer number, which is judged whole
    if found[0].isdigit() and label_before(text, found.start()) in ("reference", "topic"):
        return False
    return is_valid("luhn", digits)


def kind_by_shape(number: str) -> Kind | None:
    """For groupings that no phone has."""
    if _TAX_SHAPE.fullmatch(number):
        return "tax"
    return "id" if _ID_SHAPE.fullmatch(number) else None


def kind_by_check_digit(digits: str) -> Kind | None:
    return next((kind for scheme, kind in _CHECKED.get(len(digits), ()) if is_valid(scheme, digits)), None)

"""Judges each run of digits. A long number is hidden unless its shape or its context shows that it is innocent."""

import re
from collections.abc import Iterator

from crmguard_server.masking import ids, innocent
from crmguard_server.masking.findings import Finding, Kind
from crmguard_server.masking.innocent import DATE, TIME
from crmguard_server.masking.labels import label_before
from crmguard_server.masking.phones import is_phone, looks_like_a_phone

_SIX_DIGITS = re.compile(r"\d(?:[ ()/.\n·-]{0,4}+\d){5}")
# A full stop with a space ends a number. So do a bracket that stays open, and a line break between two amounts.
_SEPARATOR = r"""(?: [\ /·-]{1,3}+ | \. | \ ?\((?=\d{1,5}\)) | \)[\ /.-]{0,3}+
                   | (?:(?<=\d{3})|(?<=\+\d\d))(?<!000) \n (?=\d{3,4}(?!\d|[\ .,]000|:)) )"""
_RUN = re.compile(
    rf"""{DATE} | {TIME} | \d{{1,3}}(?:,\d{{3}})++(?:\.\d\d)?(?!\d|[\ -]\d{{3}}[\ -]\d{{3}}\b(?!\ \d))
       | (?P<number> (?: \(?\+\(? | \((?=\d{{1,5}}\)) )? \d++ (?: {_SEPARATOR} (?!{DATE}|{TIME}) \d++ )*+ )""",
    re.VERBOSE,
)
_NOT_A_DIGIT = re.compile(r"\D")
_BREAK = re.compile(r"(?<=\d)(?:[ \n][ /·-]*|/)(?=[\d(])")
_NEXT_IN_A_LIST = re.compile(r" ?(?:,|&|and|und|oraz|i|, and) ?")
_MOST_IN_A_ROW = 120
"""Characters. A longer run is not taken apart."""


def find_numbers(text: str, regions: tuple[str, ...]) -> Iterator[Finding]:
    position, shown = 0, (0, 0)
    while hint := _SIX_DIGITS.search(text, position):
        run = _RUN.search(text, _start_of_word(text, hint.start(), position))
        assert run
        start, position = run.span()
        if not run["number"] or position - start < 6:
            continue
        in_a_list = shown[1] - shown[0] == position - start and _NEXT_IN_A_LIST.fullmatch(text, shown[1], start)
        label = "listed" if in_a_list else label_before(text, start)
        if found := _judge_run(text, start, position, label, regions):
            yield from found
        elif label in ("reference", "listed"):
            shown = start, position


def _start_of_word(text: str, start: int, floor: int) -> int:
    """Goes back over a plus or a bracket, and over the start of a time or an amount, as in `10:30` and `1,250`."""
    earliest = max(start - 12, floor)
    while start > earliest and text[start - 1] in "+(:,0123456789":
        start -= 1
    return start


def _judge_run(text: str, start: int, end: int, label: str | None, regions: tuple[str, ...]) -> list[Finding]:
    """A run can be several numbers side by side, such as two phones, or a phone and an amount."""
    number = text[start:end]
    digits = _NOT_A_DIGIT.sub("", number)
    kind = _kind(text, start, end, digits, label, regions)
    if kind is None:
        return []
    if len(digits) > 11 and len(number) <= _MOST_IN_A_ROW and (kind == "number" or len(digits) > 13):
        for gap in list(_BREAK.finditer(text, start, end))[:6]:
            left, right = text[start : gap.start()], text[gap.end() : end]
            labelled = label == "reference" and left.isdigit() and len(left) > 5
            if labelled or _is_a_whole_phone(left, right, regions) or _is_a_whole_phone(right, "", regions):
                first = _judge_run(text, start, gap.start(), label, regions)
                return first + _judge_run(text, gap.end(), end, None, regions)
    return [Finding(start, end, kind)]


def _is_a_whole_phone(number: str, rest: str, regions: tuple[str, ...]) -> bool:
    """Some regions' numbers vary in length, so a short rest may still belong to the phone."""
    digits = _NOT_A_DIGIT.sub("", number)
    if not 9 <= len(digits) <= 14 or not is_phone(number, digits, regions):
        return False
    if not rest or not number.startswith(("0", "(0", "+49", "+43")):
        return True
    return rest.startswith(("0", "(")) and len(rest) > 8


def _kind(text: str, start: int, end: int, digits: str, label: str | None, regions: tuple[str, ...]) -> Kind | None:
    """None for a number that may be shown."""
    number = text[start:end]
    if len(digits) < 6:
        return None
    if len(number) > _MOST_IN_A_ROW:
        return "number"
    if "+" in number:
        if len(digits) < 7 or _is_an_amount(text, start, end, digits, label, regions):
            return None
        return "phone" if len(digits) <= 17 else "number"
    if label == "phone" and len(digits) <= 15 and not _is_about_a_call(text, start, end, digits):
        return "phone"
    if _is_innocent(text, start, end, digits, label, regions):
        return None
    if kind := ids.kind_by_shape(number):
        return kind
    if is_phone(number, digits, regions):
        return "phone"
    if len(digits) < 7:
        return None
    if " " not in number and (kind := ids.kind_by_check_digit(number)):
        return kind
    if looks_like_a_phone(number, digits, regions):
        return "phone"
    return "number" if len(digits) > 7 else None


def _is_about_a_call(text: str, start: int, end: int, digits: str) -> bool:
    """As in `call 15.01.27` and `mobile 120 000 PLN`."""
    if len(digits) > 8:
        return False
    number = text[start:end]
    is_a_time = re.fullmatch(r"\d\d?[./]\d\d?(?:[./]\d\d|\.? ?-? ?\d\d?\.\d\d)|20\d\d[ /-]20\d\d", number)
    return bool(is_a_time) or (number.endswith("00") and innocent.has_a_unit(text, start, end))


def _is_an_amount(text: str, start: int, end: int, digits: str, label: str | None, regions: tuple[str, ...]) -> bool:
    """A valid phone is no amount, whatever stands beside it, unless it is a round number."""
    number = text[start:end]
    if not innocent.AMOUNTS.fullmatch(number):
        return False
    if len(digits) < 9 and number.endswith(" 000") and label != "phone":
        return True
    if label != "amount" and not innocent.has_a_unit(text, start, end):
        return False
    if "+" in number:
        return len(digits) < 9 or not is_phone(number, digits, regions)
    if len(digits) < 9 or digits.endswith("000"):
        return True
    return len(digits) <= 12 and not is_phone(number, digits, regions) or len(digits) > 12 and "-" in number and (
        digits.endswith("0")
    )


def _is_innocent(text: str, start: int, end: int, digits: str, label: str | None, regions: tuple[str, ...]) -> bool:
    number = text[start:end]
    if innocent.NEVER_A_PHONE.fullmatch(number) or _is_an_amount(text, start, end, digits, label, regions):
        return True
    if label == "reference" and (number.isdigit() or text[start - 1] != " " and " " not in number):
        return True
    if label == "listed" and number.isdigit() and not is_phone(number, digits, regions):
        return True
    in_a_code = " " not in number and innocent.is_in_a_code(text, start, end)
    if in_a_code and re.match(r"20[1-4]\d[/-]", number):
        return True
    if label == "reference" and _holds_a_phone(number, regions):
        return False
    if label == "reference" or in_a_code or innocent.UNLESS_A_PHONE.fullmatch(number):
        return not is_phone(number, digits, regions) and not (label is None and ids.kind_by_shape(number))
    return False


def _holds_a_phone(number: str, regions: tuple[str, ...]) -> bool:
    """As in `order 88123 601 234 567`. Groups of four are how carriers write their numbers."""
    if re.fullmatch(r"\d{1,4}(?: \d{4})+(?: \d{1,3})?", number):
        return False
    return any(_is_a_whole_phone(number[gap.end() :], "", regions) for gap in _BREAK.finditer(number))

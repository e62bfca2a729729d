"""Finds each run of digits, and takes it apart where it is several numbers side by side."""

import re
from collections.abc import Iterator
from itertools import islice

from crmguard_server.masking.findings import Finding, Kind
from crmguard_server.masking.innocent import DATE, IN_FOURS, TIME
from crmguard_server.masking.judging import Number, kind_of
from crmguard_server.masking.labels import Label, label_before
from crmguard_server.masking.phones import plans

_AT_LEAST = {digits: re.compile(rf"\d(?:[ ()/.\n·-]{{0,4}}+\d){{{digits - 1}}}") for digits in range(1, 7)}
# A full stop with a space ends a number. So do a bracket that stays open, and a line break between two amounts.
_SEPARATOR = r"""(?: [\ /·-]{1,3}+ | \. | \ ?\((?=\d[\d\ -]{0,5}\)) | \)[\ /.-]{0,3}+
                   | (?:(?<=\d{3})|(?<=\+\d\d))(?<!000) \n (?=\d{3,4}(?!\d|[\ .,]000|:)) )"""
_STANDS_ALONE = rf"{DATE} | {TIME} | (?<=\ )\d\d?\ ?(?:%|Uhr|pm\b)"
_PERIOD = r"(?<=[QH])[1-4](?=\ ) | (?<=FY|KW)\d\d(?=\ )"
_WITH_COMMAS = r"\d{1,3}(?:,\d{3}){1,5}+(?:\.\d\d)?(?!\d|[\ -]\d{3}[\ -]\d{3}\b(?!\ \d))"
_RUN = re.compile(
    rf"""{DATE} | {TIME} | {_PERIOD} | {_WITH_COMMAS}
       | (?P<number> (?: \(?\+\(? | \((?=\d[\d\ -]{{0,5}}\)) )? \d++ (?: {_SEPARATOR} (?!{_STANDS_ALONE}) \d++ )*+ )""",
    re.VERBOSE,
)
_BREAK = re.compile(r"(?<=\d)(?:[ \n][ /·-]*|/)(?=[\d(])")
_ODDLY_GROUPED = re.compile(
    r"""^(?=[1-9]) .* \d{4}\s                                  # a long group early on, without a prefix
      | ^[1-9]\d* \s 0                                         # a prefix in the second group
      | ^(?:(?:\(?0\d{1,4}\)?|\+.{1,10}?)\ [/-]\ )?+ .* (?:\ [/·-]|\n)  # a wide gap, but not after an area code""",
    re.VERBOSE,
)
"""Digits that are a valid phone only by chance, since they run from one number into the next."""
_NEXT_IN_A_LIST = re.compile(r" ?(?:,|&|and|und|oraz|i|, and) ?")
_LONGEST_RUN = 120
"""Characters. A longer run is hidden whole."""


def find_numbers(text: str, first_digit: int, regions: tuple[str, ...]) -> Iterator[Finding]:
    position, reference, fewest = 0, None, plans(regions).fewest_digits
    while hint := _AT_LEAST[fewest].search(text, max(position, first_digit)):
        run = _RUN.search(text, _start_of_word(text, hint.start(), position))
        assert run
        start, position = run.span()
        if not run["number"] or position - start < fewest:
            continue
        if position - start > _LONGEST_RUN:
            yield Finding(start, position, "number")
            continue
        label: Label | None = "topic" if reference and _continues(reference, run) else label_before(text, start)
        found = _findings(Number(text, start, position, label, regions))
        yield from found
        reference = run if label in ("reference", "topic") and not found else None


def _start_of_word(text: str, start: int, floor: int) -> int:
    """Goes back over a plus or a bracket, and over the start of a time or an amount, as in `10:30` and `1,250`."""
    earliest = max(start - 12, floor)
    while start > earliest and text[start - 1] in "+(:,0123456789":
        start -= 1
    return start


def _continues(last: re.Match[str], run: re.Match[str]) -> bool:
    """As in `orders 4500987654 and 4500987655`."""
    return len(last[0]) == len(run[0]) and bool(_NEXT_IN_A_LIST.fullmatch(run.string, last.end(), run.start()))


def _findings(number: Number) -> list[Finding]:
    kind = kind_of(number)
    splits = list(_splits(number)) if _may_be_several(number, kind) else []
    if len(splits) > 1:
        splits = [halves for halves in splits if all(map(_is_a_whole_phone, halves))][:1]
        kind = kind or "number"  # with two readings, either could show a part of the real phone
    if splits:
        return [finding for half in splits[0] for finding in _findings(half)]
    return [Finding(number.start, number.end, kind)] if kind else []


def _may_be_several(number: Number, kind: Kind | None) -> bool:
    if kind == "phone":
        return len(number.digits) > 13
    if len(number.digits) < 10:
        return False
    if kind is None:  # two phones such as 600 100 200 look like a list of round numbers
        is_a_long_list = len(number.digits) > 14 and number.is_spaced() and "000" not in number.written
        return is_a_long_list or number.label in ("reference", "topic")
    return kind == "number"


def _splits(number: Number) -> Iterator[tuple[Number, Number]]:
    """The ways to split after a phone, or between an innocent number and a phone."""
    if IN_FOURS.fullmatch(number.written):
        return
    for gap in islice(_BREAK.finditer(number.text, number.start, number.end), 6):
        left = Number(number.text, number.start, gap.start(), number.label, number.regions)
        right = Number(number.text, gap.end(), number.end, None, number.regions)
        after_a_phone = _is_a_whole_phone(left) and not _may_go_on(left, right)
        if after_a_phone or (_is_a_whole_phone(right) and kind_of(right) and _is_innocent(left)):
            yield left, right


def _is_innocent(number: Number) -> bool:
    is_a_dialling_code = "+" in number.written or (number.written.startswith("0") and len(number.digits) < 8)
    return not is_a_dialling_code and kind_of(number) is None


def _is_a_whole_phone(number: Number) -> bool:
    return 9 <= len(number.digits) <= 14 and not _ODDLY_GROUPED.search(number.written) and number.is_phone()


def _may_go_on(phone: Number, rest: Number) -> bool:
    """German and Austrian numbers vary in length, so what follows one may still belong to it."""
    starts_another = rest.written.startswith(("0", "(")) and len(rest.digits) > 7
    is_an_amount = rest.written.endswith("00") and rest.has_a_unit()
    return phone.written.startswith(("0", "(0", "+49", "+43")) and not starts_another and not is_an_amount

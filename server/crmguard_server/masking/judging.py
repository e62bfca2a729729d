"""Judges one number. A long one is hidden unless its shape or its context shows that it is innocent."""

import re
from dataclasses import dataclass, field

from crmguard_server.masking import ids, innocent, phones
from crmguard_server.masking.findings import Kind
from crmguard_server.masking.labels import Label

_NOT_A_DIGIT = re.compile(r"\D")
_BETWEEN_AMOUNTS = re.compile(" ?[/-] ?")


@dataclass(slots=True)
class Number:
    """A run of digits and separators, in its text."""

    text: str
    start: int
    end: int
    label: Label | None
    regions: tuple[str, ...]
    written: str = field(init=False)
    digits: str = field(init=False)

    def __post_init__(self) -> None:
        self.written = self.text[self.start : self.end]
        self.digits = self.written if self.written.isdigit() else _NOT_A_DIGIT.sub("", self.written)

    def is_phone(self) -> bool:
        return phones.is_phone(self.written, self.digits, self.regions)

    def is_spaced(self) -> bool:
        return " " in self.written or "\n" in self.written

    def has_a_unit(self) -> bool:
        return innocent.has_a_unit(self.text, self.start, self.end)


def kind_of(number: Number) -> Kind | None:
    """None for a number that may be shown."""
    written, length = number.written, len(number.digits)
    if length < 6:
        is_short_phone = (
            length >= phones.plans(number.regions).fewest_digits and "+" not in written and number.is_phone()
        )
        return "phone" if is_short_phone and not _is_an_amount(number) and not _is_a_reference(number) else None
    if "+" in written:
        if _is_an_amount(number) or (length < 7 and not number.is_phone()):
            return None
        return "phone" if length <= 17 else "number"
    if number.label == "phone" and length <= 15 and not _is_about_a_call(number):
        return "phone"
    if _is_a_reference(number) or innocent.NEVER_A_PHONE.fullmatch(written) or _is_an_amount(number):
        return None
    if not number.is_spaced() and innocent.is_surely_a_code(number.text, number.start, number.end):
        return None
    if kind := ids.kind_by_shape(written):
        return kind
    if number.is_phone():
        # Germany has phones of six digits, but 05.03.27 is far more often a date.
        return None if length < 9 and written[0] == "0" and innocent.WHEN.fullmatch(written) else "phone"
    if _has_an_innocent_shape(number) or length < 7:
        return None
    if written.isdigit() and (kind := ids.kind_by_check_digit(written)):
        return kind
    if phones.looks_like_a_phone(written, number.digits, number.regions):
        return "phone"
    return "number" if length > 7 else None


def _is_about_a_call(number: Number) -> bool:
    """As in `call 15.01.27` and `mobile 120 000 PLN`."""
    if len(number.digits) > 8:
        return False
    return bool(innocent.WHEN.fullmatch(number.written)) or (number.written.endswith("00") and number.has_a_unit())


def _is_an_amount(number: Number) -> bool:
    """A valid phone is no amount, whatever stands beside it, unless it is a round number."""
    if not innocent.AMOUNTS.fullmatch(number.written):
        return False
    if len(number.digits) > 9 and len(amounts := _BETWEEN_AMOUNTS.split(number.written)) > 1:
        return _are_amounts(amounts, number)
    is_short, is_round = len(number.digits) < 9, number.written.endswith("000")
    if is_short and is_round and number.label != "phone":
        return number.written != f"+{number.digits}" or not number.is_phone()
    if number.label != "amount" and not number.has_a_unit():
        return False
    if is_short or (is_round and "+" not in number.written):
        return True
    return len(number.digits) <= 14 and not number.is_phone()


def _are_amounts(amounts: list[str], number: Number) -> bool:
    """A range or a list, in which no phone may hide."""
    if (number.label != "amount" and not number.has_a_unit()) or "+" in number.written:
        return False
    lengths = [len(_NOT_A_DIGIT.sub("", amount)) for amount in amounts]
    if any(length > 8 and not amount.endswith("000") for amount, length in zip(amounts, lengths, strict=True)):
        return False
    return all(amount.endswith("00") for amount in amounts) or (min(lengths) > 4 and len(amounts) == 2)


def _is_a_reference(number: Number) -> bool:
    """A label wins over a valid phone only if the number is not spaced like one."""
    written = number.written
    if len(number.digits) > 12 and number.is_spaced() and not innocent.IN_FOURS.fullmatch(written):
        return False  # a phone may stand beside the reference
    if number.label == "reference":
        is_attached = number.text[number.start - 1] != " " and not number.is_spaced()
        if written.isdigit() or is_attached or innocent.REFERENCE.fullmatch(written):
            return True
    elif number.label == "topic":
        if written.isdigit() and len(written) < 9 and written[0] == "0":
            return True
        if ids.kind_by_shape(written) or (len(written) == 11 and ids.kind_by_check_digit(written)):
            return False
        if number.digits[0] == "0" and 10 <= len(number.digits) <= 13 and not written.startswith("000"):
            return False
    else:
        return False
    return not number.is_phone() and not phones.SPACED_AS_A_PHONE.fullmatch(written)


def _has_an_innocent_shape(number: Number) -> bool:
    written = number.written
    if not number.is_spaced() and innocent.is_in_a_code(number.text, number.start, number.end):
        return True
    return bool(innocent.UNLESS_A_PHONE.fullmatch(written))

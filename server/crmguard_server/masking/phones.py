"""Says whether digits are a phone number, by the numbering plans in `phonenumbers`.

The library's parser takes longer for one number than masking may take for a whole note. So a national number is held
against the library's own patterns directly, and the parser is kept for international numbers that are in doubt.
"""

import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from phonenumbers import PhoneMetadata

_TYPES = (
    "fixed_line", "mobile", "toll_free", "premium_rate", "shared_cost", "personal_number", "voip", "pager", "uan",
    "voicemail",
)  # fmt: skip


SPACED_AS_A_PHONE = re.compile(
    r"\d{3}[ .-]\d{4}|\(\d{2,5}\)[ \d-]{5,12}|\d{3}[ .-]\d{3}[ .-]\d{3,4}|\d\d(?: \d\d){3,4}"
)
_GROUPED_AS_A_PHONE = re.compile(rf"{SPACED_AS_A_PHONE.pattern}|\d{{4}}[ -]\d{{4}}|\d{{2,3}}(?:[ .-]\d\d){{2,4}}")


class Plans(NamedTuple):
    valid: re.Pattern[str]
    """Digits in a range that one of the regions has assigned."""
    possible: re.Pattern[str]
    """Digits that only have the right start and length."""
    fewest_digits: int
    """Six, unless one of the regions has shorter numbers in everyday use."""


@cache
def plans(regions: tuple[str, ...]) -> Plans:
    from phonenumbers import PhoneMetadata  # a slow import, which a server that sees no number never needs

    valid, possible, fewest_digits = [], [], 6
    for region in regions:
        plan = PhoneMetadata.metadata_for_region(region)
        assert plan, f"{region} is no region"
        assert plan.general_desc
        trunk = plan.national_prefix or ""
        prefix = rf"(?:(?:00)?{plan.country_code}(?=\d{{9}})|{trunk})"
        if not _always_writes_a_zero(plan):
            prefix += "?"
        ranges = [each for name in _TYPES if (each := getattr(plan, name)) and each.national_number_pattern]
        assigned = "|".join(each.national_number_pattern for each in ranges)
        fewest_digits = min(fewest_digits, *(len(each.example_number) for each in ranges))
        possible.append(f"{prefix}(?:{plan.general_desc.national_number_pattern})")
        valid.append(f"(?={possible[-1]}$){prefix}(?:{assigned})")
        if plan.uan and plan.uan.example_number and len(plan.uan.example_number) < 6:  # dialled without a prefix
            valid.append(f"(?:{plan.uan.national_number_pattern})")
    return Plans(re.compile("|".join(valid)), re.compile("|".join(possible)), fewest_digits)


def _always_writes_a_zero(plan: "PhoneMetadata") -> bool:
    """A few service numbers are written without it."""
    formats = plan.number_format
    with_prefix = sum(bool(each.national_prefix_formatting_rule) for each in formats)
    return plan.national_prefix == "0" and with_prefix > len(formats) / 2


def is_phone(number: str, digits: str, regions: tuple[str, ...]) -> bool:
    if "+" not in number:
        return bool(plans(regions).valid.fullmatch(digits))
    if not 6 <= len(digits) <= 16:
        return False
    import phonenumbers

    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(f"+{digits}"))
    except phonenumbers.NumberParseException:
        return False


def looks_like_a_phone(number: str, digits: str, regions: tuple[str, ...]) -> bool:
    """For a mistyped or a foreign number."""
    if len(digits) > 15:
        return False
    if _GROUPED_AS_A_PHONE.fullmatch(number) or (digits.startswith("0") and not number.isdigit()):
        return True
    return len(digits) >= 9 and bool(plans(regions).possible.fullmatch(digits))

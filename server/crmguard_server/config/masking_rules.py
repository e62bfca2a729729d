"""What a company chooses about masking."""

import re
from dataclasses import dataclass

DEFAULT_REGIONS = ("PL", "DE", "GB", "US")


@dataclass(frozen=True)
class Rules:
    max_text_bytes: int = 2_000
    """A longer text is cut."""
    regions: tuple[str, ...] = DEFAULT_REGIONS
    """Whose national phone formats to expect."""
    mask_patterns: tuple[re.Pattern[str], ...] = ()
    """What these match is always hidden."""
    keep_patterns: tuple[re.Pattern[str], ...] = ()
    """A value that lies wholly within a match of these is shown, unless `mask_patterns` hides it."""


def checked_region(written: str) -> str:
    region = written.upper()
    if region in DEFAULT_REGIONS:
        return region
    if region == "UK":
        raise ValueError("the United Kingdom's code is GB")
    from phonenumbers import SUPPORTED_REGIONS  # most commands never need this slow import

    if region not in SUPPORTED_REGIONS:
        raise ValueError("it is no known region. Use a two-letter ISO code, such as FR")
    return region


def checked_pattern(written: str) -> str:
    if "\b" in written:
        raise ValueError(r"it holds a backspace. In TOML, put a pattern with \b in single quotes")
    try:
        pattern = re.compile(written)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"it is no regular expression ({error})") from None
    if any(not found[0] for sample in ("", "Ab 12-3, c.") for found in pattern.finditer(sample)):
        raise ValueError("it matches empty text")
    return written

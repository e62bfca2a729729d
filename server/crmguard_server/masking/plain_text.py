"""Makes any text safe to show to a person: what a terminal would obey, or a reader would miss, is spelt out."""

import re

# These pass `str.isprintable`, yet draw nothing: variation selectors, fillers and the grapheme joiner.
BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def plain(value: object, *, lines: bool = False) -> str:
    """With `lines`, line breaks are kept."""
    text = str(value).replace("\r\n", "\n") if lines else str(value)
    if text.isprintable() and not BLANK.search(text):
        return text
    kept = "\n\u00a0" if lines else "\u00a0"
    hidden = (char for char in set(text) if char not in kept and (not char.isprintable() or BLANK.match(char)))
    return text.translate({ord(char): char.encode("unicode_escape").decode() for char in hidden})

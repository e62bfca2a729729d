"""What masking leaves in text, and how to cut a text without cutting through a mark."""

import re
from collections.abc import Iterator
from typing import get_args

from crmguard_server.masking.findings import Kind

_NAMED = rf"\[(?:{'|'.join(get_args(Kind))})\]"
MARKS = re.compile(rf"\*\*\*(?:\d{{4}}|@|{_NAMED})|tax:[a-s]{{12}}|… \[cut: ")

_WHOLE_MARK = re.compile(rf"\*{{3,}}(?:{_NAMED}|\d{{0,4}})|tax:[a-s]{{12}}|… \[cut: [\d,]+ characters in all\]")
"""Wider than `MARKS`, which must not refuse a write for three stars alone."""
_LONGEST_MARK = 50


def named_mark(kind: Kind) -> str:
    return f"***[{kind}]"


def cut_mark(characters: int) -> str:
    return f"… [cut: {characters:,} characters in all]"


def between_marks(masked: str) -> list[str]:
    """The stretches of a masked text that are as they were typed."""
    return _WHOLE_MARK.split(masked)


def parts(masked: str, most_bytes: int) -> Iterator[str]:
    """Half a mark would pass for typed text, so a mark that does not fit goes whole into the next part."""
    start = 0
    while start < len(masked):
        fitting = masked[start : start + most_bytes].encode()[:most_bytes].decode(errors="ignore")
        end = start + max(len(fitting), 1)
        for mark in _WHOLE_MARK.finditer(masked, max(start, end - _LONGEST_MARK), end + _LONGEST_MARK):
            if start < mark.start() < end <= mark.end() - (not masked.startswith("@", mark.end())):
                end = mark.start()
        yield masked[start:end]
        start = end

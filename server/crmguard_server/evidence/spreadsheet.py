"""CSV that a spreadsheet takes as it was meant: no cell runs as a formula, and no id turns into a number."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

from crmguard_server.masking.plain_text import plain

_NOT_TEXT = re.compile(r"\s*([=+@-].*|[0-9][0-9.,]*(e[0-9]+)?\s*)", re.IGNORECASE)


def write_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]], out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        writer.writerow(_cell(row.get(column)) for column in columns)


def _cell(value: object) -> object:
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    if not isinstance(value, str):
        return value
    text = plain(value).replace(";", r"\u003b")  # in some locales a new cell starts at a semicolon
    return f"'{text}" if _NOT_TEXT.fullmatch(text) else text

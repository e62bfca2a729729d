"""Entries as JSON Lines and as CSV."""

import csv
import json
from collections.abc import Iterable
from dataclasses import fields
from typing import TextIO

from crmguard_server.audit.entry import ENTRY, Entry
from crmguard_server.masking.plain_text import plain


def as_json_lines(entries: Iterable[Entry], out: TextIO) -> None:
    out.writelines(
        ENTRY.dump_json(entry, ensure_ascii=True).decode().replace("\x7f", r"\u007f") + "\n" for entry in entries
    )


def as_csv(entries: Iterable[Entry], out: TextIO) -> None:
    rows = csv.writer(out, lineterminator="\n")
    rows.writerow(field.name for field in fields(Entry))
    rows.writerows(map(_cell, ENTRY.dump_python(entry).values()) for entry in entries)


def _cell(value: object) -> object:
    if isinstance(value, list | dict):
        value = json.dumps(value)
    if not isinstance(value, str):
        return value
    # A spreadsheet would run a cell that starts like a formula; in some locales it starts a new cell at a semicolon.
    text = plain(value).replace(";", r"\u003b")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

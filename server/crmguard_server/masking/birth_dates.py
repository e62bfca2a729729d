"""Finds the date after a label such as `DOB`. Any other date is left alone."""

import re

from crmguard_server.masking.findings import Finding

_MONTH = (
    r"(?:jan|feb|m[aä]r|apr|ma[yij]|ju[nl]|aug|sep|o[ck]t|nov|de[cz]|sty|lut|kwi|cze|lip|sie|wrz|pa[źz]|lis|gru)\w*+\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_YEAR = r"(?:,?\ (?:\d{4}|'\d\d))"
_DATE = re.compile(
    rf"""(?: [^\d\n.,;] | (?<!\w{{4}})\. | (?<=:)\n ){{0,30}}? \b
         ( \d{{1,4}} [./\ -]\ ? (?:\d\d?|[ivx]{{1,4}}|{_MONTH}) [./\ -]\ ? \d{{2,4}}
         | {_DAY} \ ?(?:of\ )? {_MONTH} (?:{_YEAR}|\d{{2,4}})?
         | {_MONTH} \ \d\d?(?:st|nd|rd|th)? {_YEAR}? | {_MONTH} {_YEAR}
         | \d\d?[./]\d\d? | \d{{8}} | \d{{6}} | 19\d\d | 200\d ) (?!\d)""",
    re.VERBOSE | re.IGNORECASE,
)


def birth_date_after(text: str, label: re.Match[str]) -> Finding | None:
    found = _DATE.match(text, label.end())
    return found and Finding(*found.span(1), "birth date")

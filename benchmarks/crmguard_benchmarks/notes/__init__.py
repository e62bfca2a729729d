"""Invented, model-labelled notes, and how well masking does on them.

A file holds one note on each line. `{phone|601 234 567}` is a value to hide, and `{keep|15 000 zł}` one to keep.
"""

import re
from collections.abc import Callable, Iterable
from importlib.resources import files
from typing import NamedTuple

_LABEL = re.compile(r"\{(\w+)\|([^{}]+)\}")


class Note(NamedTuple):
    text: str
    values: list[tuple[str, str]]
    """Each with its kind."""


class Outcome(NamedTuple):
    kind: str
    value: str
    right: bool
    shown: str


def read_notes(name: str) -> list[Note]:
    lines = (files(__name__) / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [Note(_LABEL.sub(r"\2", line).replace("\\n", "\n"), _values(line)) for line in lines]


def _values(line: str) -> list[tuple[str, str]]:
    return [(kind, value.replace("\\n", "\n")) for kind, value in _LABEL.findall(line)]


def outcomes(notes: Iterable[Note], mask: Callable[[str], str]) -> list[Outcome]:
    results = []
    for note in notes:
        shown, around = mask(note.text), note.text
        for kind, value in note.values:
            around = around if kind == "keep" else around.replace(value, " ")
        for kind, value in note.values:
            right = value in shown if kind == "keep" else _is_hidden(kind, value, shown, around)
            results.append(Outcome(kind, value, right, shown))
    return results


def _is_hidden(kind: str, value: str, shown: str, around: str) -> bool:
    """No word or group of three characters is left, but for an email's domain and a phone's last four digits."""
    if kind == "email":
        value = re.split(r"@|\Wat\W|małpa", value)[0]
    left = re.sub(r"\*\*\*(?:\d{4}|\[[a-z ]+\])" if kind == "phone" else r"\*\*\*\[[a-z ]+\]", " ", shown)
    return value not in shown and all(
        left.count(word) <= around.count(word) or _is_elsewhere(word, kind, left)
        for word in re.findall(r"\w{3,}", value)
    )


def _is_elsewhere(word: str, kind: str, left: str) -> bool:
    """An email's name may also be a part of a domain."""
    return kind == "email" and word not in re.sub(r"@[\w.-]+", "", left)


def scores(results: list[Outcome]) -> dict[str, tuple[int, int]]:
    """How many were right, and of how many."""
    groups = {
        "phones and emails hidden": [each for each in results if each.kind in ("phone", "email")],
        "all values hidden": [each for each in results if each.kind != "keep"],
        "innocent values kept": [each for each in results if each.kind == "keep"],
    }
    return {name: (sum(each.right for each in group), len(group)) for name, group in groups.items()}

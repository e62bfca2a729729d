"""Splits names into words, so that `whereClause`, `where_clause` and `where-clause` are one name."""

import re


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def snake_case(name: str) -> str:
    return "_".join(words(name))


def singular(word: str) -> str:
    """Good enough to look a noun up in a vocabulary."""
    if word.endswith("ies"):
        return word.removesuffix("ies") + "y"
    if word.endswith(("sses", "uses", "xes", "ches", "shes", "aliases")) and word != "caches":
        return word.removesuffix("es")
    if word.endswith(("ss", "us", "is", "alias")):
        return word
    return "person" if word == "people" else word.removesuffix("s")


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())

"""Rules for the settings that describe an identity provider. Each keeps one token from serving two purposes."""

from collections.abc import Iterable, Mapping

SERVICES = ("read", "write", "desk")
SCOPE_NAME = r"[!#-\[\]-~]+"
"""RFC 6749, section 3.3."""


def as_in_a_token(scope: str) -> str:
    """Some providers are asked for `api://crm/Read`, and put only `Read` in the token."""
    return scope.rstrip("/").rpartition("/")[2]


def require_distinct(values: Iterable[tuple[str, str]]) -> None:
    """Takes pairs of a setting's name and its value."""
    first_with: dict[str, str] = {}
    for name, value in values:
        first = first_with.setdefault(value, name)
        if first != name:
            raise ValueError(f"{first} and {name} both name {value!r}, so one token could be good in two places")


def require_unambiguous(scopes: Mapping[str, str]) -> None:
    meanings: dict[str, str] = {}
    for theirs, ours in scopes.items():
        short = as_in_a_token(theirs)
        if meanings.setdefault(short, ours) != ours:
            raise ValueError(f"scopes has two names that end in {short!r}, which a token could not tell apart")

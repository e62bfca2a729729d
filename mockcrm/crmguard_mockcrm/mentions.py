"""Finds a person in the CRM's typed text, present and past."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from crmguard_mockcrm.kinds import KINDS
from crmguard_mockcrm.subjects import ERASED, Person

PROSE = {"deal": ("next_step",), "note": ("body",), "email": ("recipient", "subject", "body")}
"""Here, on the person's own account, a first name or a surname alone can mean them."""
OTHER_TEXT = {"deal": ("name", "competitor", "payment_terms", "custom_fields"), "account": ("name",)}
_ACCOUNT_OF = {
    "deal": "account_id",
    "note": "(SELECT account_id FROM deals WHERE id = deal_id)",
    "email": "(SELECT account_id FROM contacts WHERE id = contact_id)",
    "account": "id",
}


class Matcher:
    """At each place in a text, the first of these that fits decides: theirs, somebody else's, and maybe theirs."""

    def __init__(self, theirs: str, others: str, maybe: str) -> None:
        choices = f"(?P<theirs>{theirs})|{others}|(?P<maybe>{maybe})"
        self._pattern = re.compile(rf"(?<!\w)(?:{choices})(?!\w)")

    def kinds(self, text: str | None) -> set[str]:
        return {found.lastgroup for found in self._pattern.finditer(text or "") if found.lastgroup}

    def redact(self, text: str) -> str:
        return self._pattern.sub(lambda found: ERASED if found["theirs"] else found[0], text)


class Mention(NamedTuple):
    kind: str
    record_id: int
    field: str
    versions: list[int]
    certain: bool
    matcher: Matcher


def mentions(db: sqlite3.Connection, person: Person) -> Iterator[Mention]:
    near, far = _on_their_account(person), _elsewhere(person)
    anything = re.compile(_any_of(person.values) + "|" + _spelt_as(_parts_of(person.names)))
    db.create_function("may_mention", 1, lambda text: bool(anything.search(str(text))), deterministic=True)
    for kind, account in _ACCOUNT_OF.items():
        for field in (*PROSE.get(kind, ()), *OTHER_TEXT.get(kind, ())):
            once = f"SELECT record_id FROM history, json_each(old_values) WHERE history.type = '{kind}'"
            which = f"may_mention({field}) OR id IN ({once} AND may_mention(value))"
            sql = f"SELECT id, {account}, version, {field} FROM {KINDS[kind].table} WHERE {which}"
            for record_id, account_id, version, text in db.execute(sql).fetchall():
                matcher = near if account_id == person.account_id and field in PROSE.get(kind, ()) else far
                found = {each: matcher.kinds(then) for each, then in _texts(db, kind, record_id, field, version, text)}
                for group in ("theirs", "maybe"):
                    if versions := sorted(each for each, kinds in found.items() if group in kinds):
                        yield Mention(kind, record_id, field, versions, group == "theirs", matcher)


def is_kept_as(field: str, key: str) -> bool:
    """Whether the history keeps this field's old values under that key."""
    return key.startswith("x_") if field == "custom_fields" else key == field


def _texts(
    db: sqlite3.Connection, kind: str, record_id: int, field: str, version: int, text: str
) -> Iterator[tuple[int, str]]:
    """The field at each version of its record, from the latest back."""
    yield version, text
    sql = "SELECT version, old_values FROM history WHERE type = ? AND record_id = ? AND action != 'no_change'"
    for made, old_values in db.execute(f"{sql} AND version > 1 ORDER BY id DESC", [kind, str(record_id)]).fetchall():
        if old := [value or "" for key, value in json.loads(old_values).items() if is_kept_as(field, key)]:
            text = "\n".join(old)
        yield made - 1, text


def _elsewhere(person: Person) -> Matcher:
    return Matcher(_any_of(person.values - person.shared), maybe=_any_of(person.shared), others=_other_address(person))


def _on_their_account(person: Person) -> Matcher:
    """A namesake elsewhere does not count here, but a colleague with the same surname or switchboard does."""
    parts, common = _parts_of(person.names), person.values & person.colleagues
    common_parts = parts & _parts_of(person.colleagues)
    others = _any_of(person.colleagues - common) + "|" + _other_address(person)
    theirs = f"{_any_of(person.values - common)}|(?!{others}){_spelt_as(parts - common_parts)}"
    return Matcher(theirs, others, maybe=f"{_any_of(common)}|{_spelt_as(common_parts)}")


def _other_address(person: Person) -> str:
    return rf"(?!{_any_of(person.values)})[\w.+'-]{{1,64}}@[\w.-]+"


def _parts_of(names: Iterable[str]) -> set[str]:
    return {part for name in names for part in name.split() if len(part.strip(".")) > 1}


def _spelt_as(words: Iterable[str]) -> str:
    """In exactly this case, so that the surname Price is not found in "the price"."""
    return f"(?:{'|'.join(map(re.escape, sorted(words, key=len, reverse=True))) or '(?!)'})"


def _any_of(values: Iterable[str]) -> str:
    """In any case, the longest first. A phone number may be spaced in any way, and lack its country."""
    choices = [
        _spaced(each) if _is_a_phone(each) else re.escape(each) for each in sorted(values, key=len, reverse=True)
    ]
    return f"(?i:{'|'.join(choices) or '(?!)'})"


def _is_a_phone(value: str) -> bool:
    return bool(re.fullmatch(r"[+(]?[0-9][0-9 ().-]{7,}", value)) and not re.fullmatch(r"\d{4}-\d\d-\d\d", value)


def _spaced(phone: str) -> str:
    digits, between = re.findall("[0-9]", phone), r"[ ().-]{0,2}"
    country, national = between.join(digits[:-9]), between.join(digits[-9:])
    return rf"(?:\+?{country}{between})?{national}" if country else national

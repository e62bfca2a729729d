"""Searches every version of the CRM's typed text for a person."""

import json
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from crmguard_mockcrm import recognising
from crmguard_mockcrm.kinds import KINDS
from crmguard_mockcrm.recognising import MAYBE, THEIRS, Matcher
from crmguard_mockcrm.subjects import Person

CUSTOM = "custom_fields"
PROSE = {"deal": ("next_step",), "note": ("body",), "email": ("recipient", "subject", "body")}
"""Here, on the person's own account, a part of their name can mean them."""
OTHER_TEXT = {
    "deal": ("name", "competitor", "payment_terms", CUSTOM),
    "account": ("name",),
    "contact": ("title", "email"),
}
_ACCOUNT_OF = {
    "deal": "account_id",
    "note": "(SELECT account_id FROM deals WHERE id = deal_id)",
    "email": "(SELECT account_id FROM contacts WHERE id = contact_id)",
    "account": "id",
    "contact": "account_id",
}


class Mention(NamedTuple):
    kind: str
    record_id: int
    field: str
    versions: list[int]
    certain: bool
    matcher: Matcher


def mentions(db: sqlite3.Connection, person: Person) -> Iterator[Mention]:
    near, far, hint = recognising.on_their_account(person), recognising.anywhere(person), recognising.hint_of(person)
    db.create_function("may_mention", 1, lambda text: bool(hint.search(str(text))), deterministic=True)
    for kind in _ACCOUNT_OF:
        for field in (*PROSE.get(kind, ()), *OTHER_TEXT.get(kind, ())):
            for record_id, account_id, version, text in _candidates(db, kind, field):
                if kind == "contact" and record_id in person.ids:
                    continue
                matcher = near if account_id == person.account_id and field in PROSE.get(kind, ()) else far
                found = {
                    each: matcher.meanings(then) for each, then in _texts(db, kind, record_id, field, version, text)
                }
                for meaning in (THEIRS, MAYBE):
                    if versions := sorted(each for each, meanings in found.items() if meaning in meanings):
                        yield Mention(kind, record_id, field, versions, meaning == THEIRS, matcher)


def records_on_their_account(db: sqlite3.Connection, person: Person) -> set[tuple[str, int]]:
    return {
        (kind, record_id)
        for kind, account in _ACCOUNT_OF.items()
        for (record_id,) in db.execute(f"SELECT id FROM {KINDS[kind].table} WHERE {account} = ?", [person.account_id])
    }


def _candidates(db: sqlite3.Connection, kind: str, field: str) -> list[tuple[int, int, int, str]]:
    """The id, account, version and text of each record that may mention the person, or once did."""
    text = f"(SELECT group_concat(value, ' | ') FROM json_each({field}))" if field == CUSTOM else field
    once = f"SELECT record_id FROM history, json_each(old_values) WHERE history.type = '{kind}' AND may_mention(value)"
    return db.execute(
        f"SELECT id, {_ACCOUNT_OF[kind]}, version, {text} FROM {KINDS[kind].table}"
        f" WHERE ({field} IS NOT NULL AND may_mention({text})) OR id IN ({once})"
    ).fetchall()


def is_kept_as(field: str, key: str) -> bool:
    """Whether the history keeps this field's old values under that key."""
    return key.startswith("x_") if field == CUSTOM else key == field


def _texts(
    db: sqlite3.Connection, kind: str, record_id: int, field: str, version: int, text: str
) -> Iterator[tuple[int, str]]:
    """The field at each version of its record, from the latest back."""
    yield version, text
    sql = "SELECT version, old_values FROM history WHERE type = ? AND record_id = ? AND action != 'no_change'"
    for made, old_values in db.execute(f"{sql} AND version > 1 ORDER BY id DESC", [kind, str(record_id)]).fetchall():
        if old := [value or "" for key, value in json.loads(old_values).items() if is_kept_as(field, key)]:
            text = " | ".join(old)
        yield made - 1, text

"""Erases a person. Deleting a contact only hides it. This removes its values from the history and all text too."""

import json
import sqlite3
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from functools import partial

from crmguard_mockcrm.kinds import KINDS, timestamp
from crmguard_mockcrm.subjects import ACCOUNT_OF, ERASED, Person, key_of, mentions

BLANK = {"name": ERASED, "title": "", "email": "", "phone": "", "birth_date": None, "home_address": None}


def erase(db: sqlite3.Connection, person: Person) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        for kind, record_id, field in mentions(db, person):
            [(account_id, text)] = db.execute(
                f"SELECT {ACCOUNT_OF[kind]}, {field} FROM {KINDS[kind].table} AS record WHERE id = ?", [record_id]
            )
            redact = partial(person.pattern(kind, field, account_id).sub, ERASED)
            _rewrite_history(db, kind, record_id, key_of(field), redact)
            _new_version(db, kind, record_id, {field: text and redact(text)})
        for contact in person.ids:
            for field in BLANK:
                _rewrite_history(db, "contact", contact, field, partial(_blank, field))
            _new_version(db, "contact", contact, {**BLANK, "deleted": 1})
    # SQLite keeps old rows in its free pages and in its -wal.
    db.execute("VACUUM")
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _blank(field: str, value: str) -> str | None:
    return BLANK[field]


def _rewrite_history(
    db: sqlite3.Connection, kind: str, record_id: int, keys: str, rewrite: Callable[[str], str | None]
) -> None:
    sql = "SELECT id, old_values FROM history WHERE type = ? AND record_id = ?"
    for change, stored in db.execute(sql, [kind, str(record_id)]).fetchall():
        old = json.loads(stored)
        old |= {key: rewrite(value) for key, value in old.items() if value and fnmatchcase(key, keys)}
        db.execute("UPDATE history SET old_values = ? WHERE id = ?", [json.dumps(old), change])


def _new_version(db: sqlite3.Connection, kind: str, record_id: int, values: Mapping[str, object]) -> None:
    """So that no write which was planned before can put a value back."""
    table = KINDS[kind].table
    old_values = f"json_object('version', version, 'updated_at', {timestamp('updated_at')})"
    db.execute(
        "INSERT INTO history (type, record_id, version, action, old_values, on_behalf_of, at)"
        f" SELECT ?, id, version + 1, 'erase', {old_values}, 'admin', strftime('%s') FROM {table} WHERE id = ?",
        [kind, record_id],
    )
    assignments = "".join(f"{name} = ?, " for name in values)
    db.execute(
        f"UPDATE {table} SET {assignments} updated_at = strftime('%s'), version = version + 1 WHERE id = ?",
        [*values.values(), record_id],
    )

"""Erases a person. Deleting a contact only hides it. This removes its values from the history and all text too."""

import json
import sqlite3
from collections.abc import Callable, Mapping

from crmguard_mockcrm.kinds import KINDS, timestamp
from crmguard_mockcrm.mentions import CUSTOM, Mention, is_kept_as, mentions
from crmguard_mockcrm.subjects import ERASED, Person

BLANK_CONTACT = {"name": ERASED, "title": "", "email": "", "phone": "", "birth_date": None, "home_address": None}
BLANK_EMAIL = {"recipient": ERASED, "subject": ERASED, "body": ERASED}
Values = dict[str, str | None]


def erase(db: sqlite3.Connection, person: Person) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        for mention in list(mentions(db, person)):
            if mention.certain:
                _redact(db, mention)
        for contact in person.ids:
            _rewrite_history(
                db, "contact", contact, lambda old: {key: BLANK_CONTACT[key] for key in old.keys() & BLANK_CONTACT}
            )
            _new_version(db, "contact", contact, {**BLANK_CONTACT, "deleted": 1})
            for (email,) in db.execute("SELECT id FROM emails WHERE contact_id = ?", [contact]).fetchall():
                _new_version(db, "email", email, BLANK_EMAIL)
    # SQLite keeps old rows in its free pages and in its -wal.
    db.execute("VACUUM")
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _redact(db: sqlite3.Connection, mention: Mention) -> None:
    kind, record_id, field, _, _, matcher = mention

    def redacted(old: Values) -> Values:
        return {key: matcher.redact(text) for key, text in old.items() if text and is_kept_as(field, key)}

    _rewrite_history(db, kind, record_id, redacted)
    [(text,)] = db.execute(f"SELECT {field} FROM {KINDS[kind].table} WHERE id = ?", [record_id])
    if field == CUSTOM:
        before = json.loads(text or "{}")
        after, stored = before | redacted(before), json.dumps(before | redacted(before))
    else:
        before = text or ""
        after = stored = matcher.redact(before)
    if after != before:
        _new_version(db, kind, record_id, {field: stored})


def _rewrite_history(db: sqlite3.Connection, kind: str, record_id: int, rewritten: Callable[[Values], Values]) -> None:
    sql = "SELECT id, old_values FROM history WHERE type = ? AND record_id = ?"
    for change, stored in db.execute(sql, [kind, str(record_id)]).fetchall():
        old = json.loads(stored)
        db.execute("UPDATE history SET old_values = ? WHERE id = ?", [json.dumps(old | rewritten(old)), change])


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

"""Finds all that the CRM holds on one customer's person: their contacts, past values, and mentions in typed text."""

import json
import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from crmguard_mockcrm.kinds import KINDS

ERASED = "[erased]"
PERSONAL = ("name", "email", "phone", "birth_date", "home_address")
PROSE = {"deal": ("next_step",), "note": ("body",), "email": ("recipient", "subject", "body")}
"""Here, on the person's own account, a first name or a surname alone means them."""
OTHER_TEXT = {"deal": ("name", "competitor", "payment_terms", "custom_fields"), "account": ("name",)}
ACCOUNT_OF = {
    "deal": "record.account_id",
    "note": "(SELECT account_id FROM deals WHERE id = record.deal_id)",
    "email": "(SELECT account_id FROM contacts WHERE id = record.contact_id)",
    "account": "record.id",
}


@dataclass(frozen=True)
class Person:
    name: str
    company: str
    account_id: int
    ids: list[int]
    values: set[str]
    """Present and past."""
    unique_values: set[str]
    """Those that no other contact has. Only they mean this person wherever they stand."""

    def pattern(self, kind: str, field: str, account_id: int) -> re.Pattern[str]:
        """What means this person in one field of one account's record."""
        if account_id == self.account_id and field in PROSE.get(kind, ()):
            return _any_of(self.values | self.name_parts)
        return _any_of(self.unique_values)

    @property
    def name_parts(self) -> set[str]:
        names = [value for value in self.values if not re.search("[0-9@]", value)]
        return {part for name in names for part in name.split() if len(part.strip(".")) > 1}


def find(db: sqlite3.Connection, who: str) -> list[Person]:
    """Everybody who has or had this id, email or whole name."""
    who = " ".join(unicodedata.normalize("NFC", who).split()).casefold()
    if re.fullmatch("[0-9]{1,18}", who):
        matches = [row[0] for row in db.execute("SELECT id FROM contacts WHERE id = ?", [int(who)])]
    else:
        matches = [contact for contact, values in _versions(db, ("name", "email")) if who in map(str.casefold, values)]
    people: list[Person] = []
    for contact in sorted(set(matches)):
        if not any(contact in person.ids for person in people):
            people.append(_person(db, _same_person(db, contact)))
    return people


def mentions(db: sqlite3.Connection, person: Person) -> list[tuple[str, int, str]]:
    """The type, id and field of each text that holds the person's details, or once did."""
    anything = _any_of(person.values | person.name_parts)
    found: dict[tuple[str, int, str], None] = {}
    db.create_function("may_mention", 1, lambda text: bool(anything.search(text or "")), deterministic=True)
    for kind, account in ACCOUNT_OF.items():
        records = f"{KINDS[kind].table} AS record"
        for field in (*PROSE.get(kind, ()), *OTHER_TEXT.get(kind, ())):
            now = f"SELECT record.id, {account}, {field} FROM {records} WHERE may_mention({field})"
            earlier = (
                f"SELECT record.id, {account}, old.value FROM history CROSS JOIN {records} ON record.id = record_id,"
                f" json_each(old_values) AS old WHERE history.type = '{kind}' AND old.key GLOB '{key_of(field)}'"
                " AND may_mention(old.value)"
            )
            for record_id, account_id, text in db.execute(f"{now} UNION ALL {earlier}"):
                if person.pattern(kind, field, account_id).search(text):
                    found[kind, record_id, field] = None
    return list(found)


def key_of(field: str) -> str:
    """A pattern for the keys under which the history keeps a field."""
    return "x_*" if field == "custom_fields" else field


def _same_person(db: sqlite3.Connection, contact: int) -> list[int]:
    """A merge and a shared email address on one account each make two contacts one person."""
    account = "(SELECT account_id FROM contacts WHERE id = ?)"
    # A merge writes the history of the contact that goes, and then that of the one that stays.
    merged = db.execute(
        "SELECT contacts.id FROM contacts JOIN history ON type = 'contact' AND record_id = CAST(contacts.id AS TEXT)"
        f" WHERE action = 'merge' AND account_id = {account} ORDER BY history.id",
        [contact],
    ).fetchall()
    twins = db.execute(
        f"SELECT json_group_array(id) FROM contacts WHERE account_id = {account} AND email != ''"
        " GROUP BY casefold(email)",
        [contact],
    )
    groups = [{drop[0], keep[0]} for drop, keep in zip(merged[::2], merged[1::2], strict=True)]
    groups += [set(json.loads(ids)) for (ids,) in twins]
    same = {contact}
    while joining := [group for group in groups if group & same and group - same]:
        same = same.union(*joining)
    return sorted(same)


def _person(db: sqlite3.Connection, ids: list[int]) -> Person:
    [(name, account_id, company)] = db.execute(
        "SELECT contacts.name, account_id, accounts.name FROM contacts JOIN accounts ON accounts.id = account_id"
        " WHERE contacts.id IN (SELECT value FROM json_each(?)) ORDER BY contacts.deleted, contacts.id LIMIT 1",
        [json.dumps(ids)],
    )
    own, others = set[str](), set[str]()
    for contact, values in _versions(db, PERSONAL):
        (own if contact in ids else others).update(values)
    own.discard(ERASED)
    shared = {value.casefold() for value in others}
    return Person(name, company, account_id, ids, own, {value for value in own if value.casefold() not in shared})


def _versions(db: sqlite3.Connection, fields: tuple[str, ...]) -> Iterator[tuple[int, list[str]]]:
    """Each contact's values, and then those that it once had."""
    for contact, *values in db.execute(f"SELECT id, {', '.join(fields)} FROM contacts"):
        yield contact, [value for value in values if value]
    for contact, old_values in db.execute("SELECT record_id, old_values FROM history WHERE type = 'contact'"):
        old = json.loads(old_values)
        yield int(contact), [old[field] for field in fields if old.get(field)]


def _any_of(values: Iterable[str]) -> re.Pattern[str]:
    """Whole words in any case, the longest first, and never the end of somebody else's email address.

    A phone number may be spaced in any way, and lack its country.
    """
    choices = [_spaced(value) if _is_a_phone(value) else re.escape(value) for value in sorted(values, key=len)[::-1]]
    return re.compile(rf"(?<!\w)(?<!\w\.(?=\S*@))(?:{'|'.join(choices) or '(?!)'})(?!\w)", re.IGNORECASE)


def _is_a_phone(value: str) -> bool:
    return bool(re.fullmatch(r"[+(]?[0-9][0-9 ().-]{7,}", value)) and not re.fullmatch(r"\d{4}-\d\d-\d\d", value)


def _spaced(phone: str) -> str:
    digits, between = re.findall("[0-9]", phone), r"[ ().-]{0,2}"
    country, national = between.join(digits[:-9]), between.join(digits[-9:])
    return rf"(?:\+?{country}{between})?{national}" if country else national

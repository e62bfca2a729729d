"""Finds one customer's person in the CRM: all their contacts, and the values that those have or had."""

import json
import re
import sqlite3
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

ERASED = "[erased]"
PERSONAL = ("name", "email", "phone", "birth_date", "home_address")


@dataclass(frozen=True)
class Person:
    name: str
    company: str
    account_id: int
    ids: list[int]
    values: set[str]
    """Present and past."""
    shared: set[str]
    """Those of them that another contact has too, such as a namesake."""
    names: set[str]
    colleagues: set[str]
    """The values of the other contacts of their account."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.company})"


def find(db: sqlite3.Connection, who: str) -> list[Person]:
    """Everybody who has or had this id, email or whole name."""
    who = " ".join(unicodedata.normalize("NFC", who).split()).casefold()
    if not who:
        return []
    if re.fullmatch("[0-9]{1,18}", who):
        matches = [row[0] for row in db.execute("SELECT id FROM contacts WHERE id = ?", [int(who)])]
    else:
        versions = _versions(db)
        matches = [
            each
            for each, _, values in versions
            if who in (values.get("name", "").casefold(), values.get("email", "").casefold())
        ]
    people: list[Person] = []
    for contact in sorted(set(matches)):
        if not any(contact in person.ids for person in people):
            people.append(_person(db, _same_person(db, contact)))
    return people


def _same_person(db: sqlite3.Connection, contact: int) -> list[int]:
    """A merge makes two contacts one person. So do, on one account, the same email address, initial and surname."""
    account = "(SELECT account_id FROM contacts WHERE id = ?)"
    twins: dict[tuple[str, str, str], set[int]] = {}
    for each, email, name in db.execute(
        f"SELECT id, email, name FROM contacts WHERE account_id = {account}", [contact]
    ):
        if email and (words := name.casefold().split()):
            twins.setdefault((email.casefold(), words[0][0], words[-1]), set()).add(each)
    groups = list(twins.values())
    merges = db.execute(
        "SELECT contacts.id FROM contacts JOIN history ON type = 'contact' AND record_id = CAST(contacts.id AS TEXT)"
        f" WHERE action = 'merge' AND account_id = {account} ORDER BY history.id",
        [contact],
    )
    # A merge writes two rows in one transaction: for the contact that goes, and for the one that stays.
    for (dropped,) in merges:
        (kept,) = next(merges)
        groups.append({dropped, kept})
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
    own, names, colleagues, others = set[str](), set[str](), set[str](), set[str]()
    for contact, account, values in _versions(db):
        if contact in ids:
            own.update(values.values())
            names.update(value for field, value in values.items() if field == "name")
        else:
            others.update(map(str.casefold, values.values()))
            colleagues.update(values.values() if account == account_id else ())
    shared = {value for value in own if value.casefold() in others}
    return Person(name, company, account_id, ids, own, shared, names, colleagues)


def _versions(db: sqlite3.Connection) -> Iterator[tuple[int, int, dict[str, str]]]:
    """Each contact's id, account and personal values, and then those that it once had."""

    def personal(values: dict[str, str]) -> dict[str, str]:
        return {field: values[field] for field in PERSONAL if values.get(field) not in (None, "", ERASED)}

    for contact, account, *values in db.execute(f"SELECT id, account_id, {', '.join(PERSONAL)} FROM contacts"):
        yield contact, account, personal(dict(zip(PERSONAL, values, strict=True)))
    earlier = "SELECT contacts.id, account_id, old_values FROM history CROSS JOIN contacts ON contacts.id = record_id"
    for contact, account, old_values in db.execute(f"{earlier} WHERE type = 'contact'"):
        yield contact, account, personal(json.loads(old_values))

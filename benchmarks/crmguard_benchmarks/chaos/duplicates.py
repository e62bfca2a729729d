"""Gives the agents contacts to merge. The seeded duplicates would last for a few seconds only."""

from contextlib import closing
from pathlib import Path

from crmguard_mockcrm.database import connect

COPIED = "account_id, name, title, email, phone, birth_date, home_address, created_at, updated_at"


def plant_duplicates(crm_database: Path, person: str) -> list[tuple[int, int]]:
    """Copies each of the person's contacts, and leaves no history. Returns each copy's id with its original's."""
    theirs = "SELECT contacts.id FROM contacts JOIN accounts ON accounts.id = account_id WHERE owner_id = ?"
    copy = f"INSERT INTO contacts ({COPIED}) SELECT {COPIED} FROM contacts WHERE id = ? RETURNING id"
    with closing(connect(crm_database)) as db, db:
        db.execute("BEGIN IMMEDIATE")
        originals = [row["id"] for row in db.execute(theirs, (person,))]
        return [(db.execute(copy, (original,)).fetchone()["id"], original) for original in originals]

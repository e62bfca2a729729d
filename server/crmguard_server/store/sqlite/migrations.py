"""The tables of `audit.db`, format by format."""

from sqlite_utils import Database, Migrations

from crmguard_server.store import format_1, tables
from crmguard_server.store.chain import GENESIS

migrations = Migrations("state")


@migrations(name="format-1")
def create_tables(db: Database) -> None:
    for statement in tables.STATEMENTS:
        db.execute(statement)
    db.table("chain_head").insert({"seq": 0, "hash": GENESIS})
    db.create_table("runs", {"run_id": str, "account": str, "person": str}, pk="run_id")
    db.create_table(
        "derived_runs", {"account": str, "person": str, "run_id": str, "at": float}, pk=("account", "person")
    )
    # One row for each second in which something was spent. `before` and `after` are running totals,
    # so that the sum over any window is a difference of two rows.
    db.execute(
        "CREATE TABLE spending (unit TEXT, account TEXT, person TEXT, second INTEGER, before INTEGER, after INTEGER,"
        " PRIMARY KEY (unit, account, person, second)) WITHOUT ROWID"
    )
    # `sealed` is the whole proposal or change, encrypted. The other columns only find it.
    proposals = db.create_table(
        "proposals",
        {"id": str, "person": str, "fingerprint": str, "state": str, "expires_at": float}
        | {"decided_by": str, "decided_at": float, "sealed": bytes},
        pk="id",
    )
    for columns in (["person", "expires_at"], ["expires_at"], ["decided_by", "decided_at"]):
        proposals.create_index(columns)
    changes = db.create_table(
        "changes", {"id": str, "fingerprint": str, "state": str, "at": float, "sealed": bytes}, pk="id"
    )
    changes.create_index(["fingerprint", "at"])
    changes.create_index(["state", "at"])
    db.execute("PRAGMA user_version = 1")


@migrations(name="format-2")
def add_deliveries_sessions_and_notices(db: Database) -> None:
    # When each person's agents last received a record of each owner.
    db.execute(
        "CREATE TABLE deliveries (person TEXT, owner TEXT, second INTEGER, PRIMARY KEY (person, owner)) WITHOUT ROWID"
    )
    db.create_table("ended_sessions", {"id": str, "until": float}, pk="id")
    db.table("changes").add_column("moved_from", str).create_index(["moved_from"])
    db.table("proposals").add_column("record", str).create_index(["record", "decided_at"])
    # Who is still to be told of which proposal. `due` is empty once that is done.
    notice = {"proposal_id": str, "person": str, "expires_at": float, "due": float, "attempts": int}
    db.create_table("notices", notice, pk=("proposal_id", "person")).create_index(["person", "due"])
    for statement in format_1.statements(tables.sqlite_value):
        db.execute(statement)
    db.execute("PRAGMA user_version = 2")


@migrations(name="format-3")
def add_anchors(db: Database) -> None:
    for statement in tables.ADDED_IN_FORMAT_3:
        db.execute(statement)
    db.execute("PRAGMA user_version = 3")

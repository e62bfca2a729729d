"""The CRM's tables. Money is in whole cents and times are Unix seconds; `kinds.py` gives them their API form."""

from typing import Any, Literal, get_args

from sqlite_utils import Database, Migrations

Stage = Literal["lead", "qualified", "proposal", "negotiation", "won", "lost"]
STAGES: tuple[Stage, ...] = get_args(Stage)
OperationClass = Literal["close", "reassign", "merge", "email"]

migrations = Migrations("crm")


@migrations(name="format-1")
def create_tables(db: Database) -> None:
    def table(table_name: str, /, **columns: type) -> None:
        db.create_table(table_name, columns, pk="id")

    def records(table_name: str, /, **columns: type) -> None:
        # A deleted record stays, marked, so that its history can still be read.
        kept: dict[str, Any] = {"created_at": int, "updated_at": int, "version": int, "deleted": int}
        db.create_table(table_name, columns | kept, pk="id", defaults={"version": 1, "deleted": 0})

    table("territories", id=int, name=str)
    table("teams", id=int, name=str, territory_id=int)
    table("flows", id=str, scopes=str, ceiling=str, enabled=int)
    records(
        "users", id=str, name=str, email=str, phone=str, role=str, team_id=int, territory_id=int,
        visibility=str, duties=str, enabled=int,
    )  # fmt: skip
    records("accounts", id=int, owner_id=str, name=str, tax_id=str, industry=str, city=str, credit_limit=int)
    records(
        "contacts", id=int, account_id=int, name=str, title=str, email=str, phone=str,
        birth_date=str, home_address=str,
    )  # fmt: skip
    records(
        "deals", id=int, owner_id=str, account_id=int, contact_id=int, name=str, kind=str, stage=str,
        amount=int, currency=str, margin=int, discount_percent=int, payment_terms=str, competitor=str,
        close_date=str, next_step=str, custom_fields=str,
    )  # fmt: skip
    records("notes", id=int, deal_id=int, author_id=str, body=str)
    records("emails", id=int, contact_id=int, sender_id=str, recipient=str, subject=str, body=str)
    table(
        "history", id=int, type=str, record_id=str, version=int, action=str, old_values=str,
        account=str, on_behalf_of=str, at=int, idempotency_key=str,
    )  # fmt: skip
    table("idempotency_keys", id=str, actor=str, request=str, type=str, record_id=str, version=int, at=int)

    for name, columns in [
        ("users", ["team_id"]),
        ("users", ["territory_id"]),
        ("accounts", ["owner_id"]),
        ("contacts", ["account_id"]),
        ("deals", ["owner_id"]),
        ("deals", ["account_id"]),
        ("notes", ["deal_id"]),
        ("history", ["type", "record_id"]),
    ]:
        db.table(name).create_index(columns)

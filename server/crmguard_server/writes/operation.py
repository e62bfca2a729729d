"""A write that has been planned but not made. This is what is stored, shown to an approver, approved and executed."""

import hashlib
from decimal import Decimal
from typing import Any, Literal, Self

from pydantic import BaseModel

from crmguard_server.keys import Keys
from crmguard_server.records import Record

Action = Literal["update_deal", "add_note", "delete_note", "merge_contacts", "send_email"]


class Touched(BaseModel):
    type: str
    id: int | str
    version: int

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(type=record.type, id=record.id, version=record.version)


class Line(BaseModel):
    field: str
    before: str | None = None
    after: str | None = None


class Operation(BaseModel):
    title: str
    action: Action
    """What the CRM adapter is asked to do, with `values`, to the `touched` records at exactly those versions."""
    values: dict[str, str] = {}
    touched: list[Touched]
    diff: list[Line]
    about: dict[str, str] = {}
    """What else an approver needs to know of the records. It never reaches the agent."""
    undoes: str | None = None
    leaves: str | None = None
    """A digest of what the record will hold afterwards."""

    @classmethod
    def on_deal(cls, deal: Record, title: str, **values: str) -> Self:
        facts = {name: str(deal.fields.get(name)) for name in ("name", "owner_id", "stage", "amount", "close_date")}
        diff = [Line(field=name, before=deal.fields[name] or "", after=value) for name, value in values.items()]
        facts["amount"] = f"{Decimal(facts['amount']):,} {deal.fields.get('currency') or ''}"
        touched, leaves = [Touched.of(deal)], content_digest(deal.fields | values)
        return cls(
            title=title, action="update_deal", values=values, touched=touched, diff=diff, about=facts, leaves=leaves
        )

    def digest(self, keys: Keys) -> str:
        return keys.digest("operation", self.model_dump_json())


def content_digest(fields: dict[str, Any]) -> str:
    content = sorted((name, value) for name, value in fields.items() if name not in ("version", "updated_at"))
    return hashlib.sha256(ascii(content).encode()).hexdigest()

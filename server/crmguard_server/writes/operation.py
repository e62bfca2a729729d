"""A write that has been planned but not made. This is what is stored, shown to an approver, approved and executed."""

from decimal import Decimal
from typing import Literal, Self

from pydantic import BaseModel

from crmguard_server.keys import Keys
from crmguard_server.records import UNKNOWN_OWNER, Record

Action = Literal["update_deal", "add_note", "delete_note", "merge_contacts", "send_email"]


class Touched(BaseModel):
    type: str
    id: int | str
    version: int
    owner: str | None = UNKNOWN_OWNER

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(type=record.type, id=record.id, version=record.version, owner=record.owner)

    @property
    def key(self) -> str:
        """Names this version of this record."""
        return f"{self.type} {self.id}@{self.version}"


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
    """Only format 1 set this. It is part of the digests that were approved then."""

    @classmethod
    def on_deal(cls, deal: Record, title: str, **values: str) -> Self:
        facts = {name: str(deal.fields.get(name)) for name in ("name", "owner_id", "stage", "amount", "close_date")}
        diff = [Line(field=name, before=deal.fields[name] or "", after=value) for name, value in values.items()]
        facts["amount"] = f"{Decimal(facts['amount']):,} {deal.fields.get('currency') or ''}"
        return cls(title=title, action="update_deal", values=values, touched=[Touched.of(deal)], diff=diff, about=facts)

    @property
    def owners(self) -> set[str]:
        return {record.owner for record in self.touched if record.owner}

    def digest(self, keys: Keys) -> str:
        """A record's version stands for its owner too."""
        return keys.digest("operation", self.model_dump_json(exclude={"touched": {"__all__": {"owner"}}}))

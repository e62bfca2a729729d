"""A write that has been planned but not made. This is what is stored, shown to an approver, approved and executed."""

from typing import Literal, Self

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

    @classmethod
    def on_deal(cls, deal: Record, title: str, **values: str) -> Self:
        facts = {name: str(deal.fields.get(name)) for name in ("name", "owner_id", "stage", "amount", "close_date")}
        diff = [Line(field=name, before=deal.fields[name] or "", after=value) for name, value in values.items()]
        return cls(title=title, action="update_deal", values=values, touched=[Touched.of(deal)], diff=diff, about=facts)

    def digest(self, keys: Keys) -> str:
        return keys.digest("operation", self.model_dump_json())

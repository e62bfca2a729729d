"""A write that has been planned but not made. This is what is stored, shown to an approver, approved and executed."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from crmguard_server.records import UNKNOWN_OWNER, Record


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Touched(_Model):
    """One version of one record."""

    type: str
    id: int | str
    version: int | str
    owner: str | None = UNKNOWN_OWNER

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(type=record.type, id=record.id, version=record.version, owner=record.owner)

    def is_still(self, record: Record | None) -> bool:
        """A record can change hands at one version, as when its owner is its parent's."""
        if record is None or record.version != self.version:
            return False
        return record.owner == self.owner or UNKNOWN_OWNER in (record.owner, self.owner)

    @property
    def name(self) -> str:
        return f"{self.type} {self.id}"

    @property
    def key(self) -> str:
        return f"{self.name}@{self.version}"


class Line(_Model):
    """One line of a diff. `before` is `None` for what is added, and "" for a field that was empty."""

    field: str
    before: str | None = None
    after: str | None = None


class Inverse(_Model):
    """What takes a write back. It is applied to the record that the write returned."""

    action: str
    values: dict[str, str] = {}


class Operation(_Model):
    title: str
    """For the approver. Never put the agent's text here: that belongs in the diff."""
    action: str
    """What the connector is asked to do, with `values`, to the `touched` records at exactly those versions."""
    values: dict[str, str] = {}
    touched: list[Touched] = Field(min_length=1)
    diff: list[Line] = Field(min_length=1)
    about: dict[str, str] = {}
    """What else an approver needs to know of the records. It never reaches the agent."""
    inverse: Inverse | None = None
    """A reversible tool must give one."""
    headings: tuple[str, str] = ("When proposed", "After")
    """What the desk writes above the diff's two columns."""
    undoes: str | None = None
    """The server sets this, on the operation with which it undoes a change."""
    leaves: str | None = None
    """Only format 1 set this. It is part of the digests that were approved then."""

    @classmethod
    def edit(
        cls, record: Record, title: str, action: str, values: dict[str, str], about: dict[str, str] | None = None
    ) -> Self:
        """Set some text fields of one record. The diff and the inverse follow from its present values."""
        before = {name: "" if record.fields[name] is None else record.fields[name] for name in values}
        return cls(
            title=title,
            action=action,
            values=values,
            touched=[Touched.of(record)],
            diff=[Line(field=name, before=before[name], after=values[name]) for name in values],
            about=about or {},
            inverse=Inverse(action=action, values=before),
        )

    @property
    def owners(self) -> set[str]:
        return {record.owner for record in self.touched if record.owner}

    @property
    def values_outside_the_diff(self) -> dict[str, str]:
        shown = [line.after for line in self.diff]
        return {name: value for name, value in self.values.items() if value not in shown}

    def mentions(self, text: str) -> bool:
        written = [self.title, *self.values.values(), *self.about.values(), *(line.after or "" for line in self.diff)]
        return any(text.strip() in each for each in written)

    def as_approved(self) -> str:
        """The text whose digest an approval covers."""
        return self.model_dump_json(exclude={"touched": {"__all__": {"owner"}}, "inverse": True, "headings": True})

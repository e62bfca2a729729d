"""What a connector hands to the server, and what a tool that reads returns."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal, NamedTuple

UNKNOWN_OWNER = "*"
"""Stands for anybody whose records the caller may see."""
ROW = "row"
"""The type of a record that has no id in the CRM, such as a line of a report."""


class Record(NamedTuple):
    type: str
    id: int | str
    version: int | str
    """The server only ever asks whether two versions are equal."""
    fields: dict[str, Any]
    """The whole record. The tool's output model decides what of it an agent gets."""
    owner: str | None = UNKNOWN_OWNER
    """Whoever may see one of an owner's records may see the others. `None` is for what all may see."""


class Window(NamedTuple):
    """The part of a list to fetch."""

    limit: int
    after: str | None = None
    """The `cursor` of the page before or, if that had none, the id of its last record."""
    only: str | None = None
    """The one field that is needed. A CRM that cannot leave the others out may send them."""


class Page(NamedTuple):
    records: list[Record]
    total: int | None
    """All the records that match, on every page. `None` if the CRM does not say."""
    more: bool
    owner: str | None = None
    """Whose records were asked for. Even an empty list tells something of them."""
    cursor: str | None = None
    """The CRM's own mark for the next page. Leave it out if the CRM pages by id."""
    at_least: bool = False
    """Whether the CRM stopped counting at `total`."""


class Report(NamedTuple):
    """What has been worked out from records, such as a sum. It names the owners of those records."""

    fields: dict[str, Any]
    owners: Collection[str]
    only_sums: bool = False
    """Says that its lists hold no record, so that it costs one row however long they are."""


class Sight(NamedTuple):
    """The owners whose records one person may see."""

    owners: Collection[str] = ()
    everybody: bool = False

    def covers(self, owners: Collection[str]) -> bool:
        return self.everybody or all(owner in self.owners for owner in owners)


class Mention(NamedTuple):
    """A field of another record whose typed text holds, or once held, a person's name or details."""

    type: str
    id: int | str
    field: str
    versions: Sequence[int | str] | None = None
    """Those of the record in which it did. `None` stands for all."""
    certain: bool = True
    """False if the text could mean somebody else, such as a namesake. It is then reported, and not erased."""

    def is_in(self, record_type: str, record_id: int | str, version: int | str, fields: Collection[str] | None) -> bool:
        """`None` stands for all the record's fields."""
        if (record_type, record_id) != (self.type, self.id):
            return False
        return (self.versions is None or version in self.versions) and (fields is None or self.field in fields)


class DataSubject(NamedTuple):
    """One person outside the company, with all that the CRM holds on them."""

    name: str
    ids: Sequence[int | str]
    """Their records: merged ones, deleted ones and duplicates too."""
    values: Sequence[str] = ()
    """Their names, addresses and numbers, present and past. `erase` looks for them in stored proposals."""
    mentions: Sequence[Mention] | None = None
    """`None` if the CRM cannot search its text."""
    recognises: Callable[[str, str, int | str], Literal["surely", "maybe", "no"]] | None = None
    """Whether a text, in a write to the record of that type and id, means them. It takes the place of `values`."""

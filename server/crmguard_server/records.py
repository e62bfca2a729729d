"""What the CRM adapter hands to the rest of the server."""

from collections.abc import Collection
from typing import Any, NamedTuple

UNKNOWN_OWNER = "*"
"""Stands for anybody whose records the caller may see."""


class Record(NamedTuple):
    type: str
    id: int | str
    version: int
    fields: dict[str, Any]
    """The whole record. Only `guards/projection.py` decides what of it a model sees."""
    owner: str | None = UNKNOWN_OWNER
    """Whoever may see one of an owner's records may see the others. `None` is for what all may see."""


class Report(NamedTuple):
    """What has been worked out from records, such as a sum. It names the owners of those records."""

    fields: dict[str, Any]
    owners: Collection[str]


class Window(NamedTuple):
    """The part of a list to fetch: at most `limit` rows, in id order, after the id `after`."""

    limit: int
    after: str | None = None
    only: str | None = None
    """The one field that is needed. A CRM that cannot leave the others out may send them."""


class Page(NamedTuple):
    records: list[Record]
    total: int
    more: bool
    owner: str | None = None
    """Whose records were asked for. Even an empty list tells something of them."""


class Sight(NamedTuple):
    """Whose records one person may see."""

    owners: frozenset[str]
    everybody: bool = False

    def covers(self, owners: Collection[str]) -> bool:
        return self.everybody or self.owners.issuperset(owners)

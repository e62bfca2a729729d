"""What the CRM adapter hands to the rest of the server."""

from typing import Any, NamedTuple


class Record(NamedTuple):
    type: str
    id: int | str
    version: int
    fields: dict[str, Any]
    """The whole record. Only `guards/projection.py` decides what of it a model sees."""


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

"""What the endpoints share: argument types, paging, and replies that SQLite has already turned into JSON."""

import sqlite3
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated

from fastapi import Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer
from pydantic_core import to_json

from crmguard_mockcrm import reading
from crmguard_mockcrm.api.access import crm_of
from crmguard_mockcrm.errors import CrmError
from crmguard_mockcrm.kinds import Kind
from crmguard_mockcrm.visibility import Viewer
from crmguard_mockcrm.writing import Record, Writer

MAX_INTEGER = 2**63 - 1
Id = Annotated[int, Field(ge=0, le=MAX_INTEGER)]
PathId = Annotated[int, Path(ge=0, le=MAX_INTEGER)]
FilterId = Annotated[int | None, Query(ge=0, le=MAX_INTEGER)]
Limit = Annotated[int, Query(ge=1, le=10_000)]
Search = Annotated[str | None, Query(max_length=200, description="Any word may match; the best matches come first.")]
Line = Annotated[str, Field(max_length=2_000)]
Text = Annotated[str, Field(min_length=1, max_length=1_000_000)]
Money = Annotated[Decimal, Field(ge=0, lt=10**12, decimal_places=2), PlainSerializer(lambda amount: int(amount * 100))]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Versioned(Body):
    version: Id | None = Field(None, description="Refuse with 409 unless the record is at this version.")

    def changes(self) -> Record:
        return self.model_dump(mode="json", exclude={"version"}, exclude_none=True)


class Json(Response):
    media_type = "application/json"


async def list_of(request: Request, viewer: Viewer, kind: Kind, query: reading.Query, *, narrow: bool) -> Json:
    crm = crm_of(request)
    if narrow:
        return Json(reading.page(crm.db, viewer, kind, query))
    return Json(await crm.off_the_loop(lambda db: reading.page(db, viewer, kind, query)))


def one(request: Request, viewer: Viewer, kind: Kind, record_id: int | str) -> Json:
    return Json(reading.get(crm_of(request).db, viewer, kind, record_id))


def written(writer: Writer, kind: Kind, change: Callable[[], Record], status: int = 200) -> Json:
    try:
        record, replayed = writer.once(kind, change)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_FULL:
            raise
        raise CrmError(507, "storage_full", "The CRM's storage quota, or its disk, is full.") from None
    return Json(to_json(record), status, {"Idempotent-Replayed": "true"} if replayed else None)


def deleted(writer: Writer, kind: Kind, record_id: int, expected: Versioned | None) -> Json:
    version = expected.version if expected else None
    return written(writer, kind, lambda: writer.delete(writer.current(kind, record_id, version)))

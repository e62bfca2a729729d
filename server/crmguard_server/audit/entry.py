"""One entry of the log. It is stored as JSON, without the fields that are empty."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

SCHEMA_VERSION = 1
DECISIONS_A_DAY = 15
"""Past this many, a gate is a reflex."""


@dataclass(slots=True, kw_only=True)
class Entry:
    schema_version: int
    kind: str
    """`request`; `intent` ahead of a write, and `settlement` if its result was lost; `decision`; or `summary`."""
    at: str
    duration_ms: float = 0
    outcome: str
    code: str | None = None
    stopped_at: str | None = None
    run_id: str = ""
    tool_call_id: str
    account: str | None = None
    on_behalf_of: str | None = None
    server: str
    controls: list[str] = field(default_factory=list)
    protocol_version: str | None = None
    method: str | None = None
    tool: str | None = None
    tool_version: int | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    row_count: int = 0
    total: int | None = None
    records: list[dict[str, Any]] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)
    masked_fields: list[str] = field(default_factory=list)
    bytes: int = 0
    digest: str | None = None
    proposal: dict[str, Any] | None = None
    change: dict[str, Any] | None = None
    count: int = 1
    """How many requests this entry stands for."""

    @property
    def identity(self) -> tuple[str, str]:
        return self.account or "", self.on_behalf_of or ""

    def to_json(self) -> str:
        return ENTRY.dump_json(self, exclude_defaults=True).decode()


ENTRY = TypeAdapter(Entry)


def new_entry(kind: str, server: str, **fields: Any) -> Entry:
    defaults: dict[str, Any] = {"at": timestamp(time.time()), "tool_call_id": secrets.token_hex(8)}
    return Entry(schema_version=SCHEMA_VERSION, kind=kind, server=server, **{**defaults, **fields})


def timestamp(seconds: float) -> str:
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{int(seconds % 1 * 1000):03}Z"

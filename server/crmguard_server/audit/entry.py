"""One entry of the log. It is stored as JSON, without the fields that are empty."""

import secrets
import time
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NotRequired

from pydantic import TypeAdapter
from typing_extensions import TypedDict

SCHEMA_VERSION = 1
DATA_REPLACED, ARCHIVED, ERASED = "data_replaced", "archived", "erased"
"""The kinds of entry that an operator's commands write. They belong to no run."""
DECISIONS_A_DAY = 15
"""Past this many, a gate is a reflex."""
CONTROLS = ("tools", "split", "identity", "narrowing", "projection", "gate", "expiry")


class RecordRef(TypedDict):
    type: str
    id: int | str
    version: int | str


class EmbeddedRefs(TypedDict):
    """Records of one type whose fields went out inside other records."""

    type: str
    ids: list[int | str]
    fields: list[str]
    masked_fields: list[str]


class WriteFacts(TypedDict):
    tool: str
    tool_version: int
    records: list[RecordRef]
    """At the versions that the write expects."""
    fields: list[str]


class ProposalFacts(WriteFacts):
    proposal_id: str
    status: str
    operation_class: str
    requested_by: str
    digest: str
    approved_by: str | None
    approved_at: str | None
    approved_digest: str | None
    executed_digest: str | None


class ChangeFacts(WriteFacts):
    change_id: str
    state: str
    result: RecordRef | None
    undoable: bool
    undoes: str | None
    replayed: bool
    settled_by: NotRequired[str]


@dataclass(slots=True, kw_only=True)
class Entry:
    seq: int = 0
    """With `hash`, stored beside the entry and not in it."""
    schema_version: int
    kind: str
    """`request`; `intent` before a write, `settlement` for a lost result; `decision`; `summary`; those above."""
    at: str
    duration_ms: float = 0
    outcome: str
    code: str | None = None
    stopped_at: str | None = None
    run_id: str = ""
    tool_call_id: str
    traceparent: str | None = None
    account: str | None = None
    on_behalf_of: str | None = None
    server: str
    controls: list[str] = field(default_factory=list)
    partial: list[str] = field(default_factory=list)
    """Controls that the server has, but that its CRM cannot back."""
    lacks: list[str] = field(default_factory=list)
    """The capabilities that its connector does not have."""
    protocol_version: str | None = None
    method: str | None = None
    tool: str | None = None
    tool_version: int | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    row_count: int = 0
    total: int | None = None
    records: list[RecordRef] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)
    masked_fields: list[str] = field(default_factory=list)
    embedded: list[EmbeddedRefs] = field(default_factory=list)
    unattributed: bool = False
    """Whether the reply held data of records that the server cannot name."""
    bytes: int = 0
    digest: str | None = None
    proposal: ProposalFacts | None = None
    change: ChangeFacts | None = None
    count: int = 1
    """How many requests this entry stands for."""
    hash: str = ""

    @property
    def identity(self) -> tuple[str, str]:
        return self.account or "", self.on_behalf_of or ""


ENTRY = TypeAdapter(Entry)


def new_entry(kind: str, server: str, **fields: Any) -> Entry:
    defaults: dict[str, Any] = {"at": timestamp(time.time()), "tool_call_id": secrets.token_hex(8)}
    return Entry(schema_version=SCHEMA_VERSION, kind=kind, server=server, **{**defaults, **fields})


def timestamp(seconds: float) -> str:
    return f"{_whole_seconds(int(seconds))}.{int(seconds % 1 * 1000):03}Z"


@lru_cache(4)
def _whole_seconds(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))

"""What the server needs from a CRM. An adopter subclasses `Connector`, and nothing else knows the vendor."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import aiohttp

from crmguard_server.auth.credentials import Credentials
from crmguard_server.config.settings import Settings
from crmguard_server.operation import Operation
from crmguard_server.records import DataSubject, Page, Record, Sight, Window
from crmguard_server.refusal import AccessDenied, AccessRevoked, RateLimited, Refusal, Unavailable
from crmguard_server.tokens import NOBODY, Caller
from crmguard_server.upstream import Answer, Unreachable, ask, report


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What the CRM can do. Whatever a connector does not declare, the server takes to be missing."""

    visibility: bool = False
    """It shows each person only the records that they may see."""
    read_only_credential: bool = False
    """It refuses a write that comes with the read server's credential."""
    totals: bool = False
    """It counts all the matches of every list."""
    conditional_writes: bool = False
    """It refuses a write to any other version of a record than the expected one."""
    idempotency_keys: bool = False
    """It stores a write's key in the transaction that makes the change, and can say whether a key was applied."""
    approval_rule: bool = False
    """It can say who may approve an operation."""
    history: bool = False
    """It keeps every version of a record."""

    def missing(self) -> dict[str, str]:
        """What the server does about each capability that is missing."""
        return {name: instead for name, instead in _INSTEAD.items() if not getattr(self, name)}


_INSTEAD = {
    "visibility": "the server checks each record's owner against the connector's `sight`",
    "read_only_credential": "the control `split` is logged as partial",
    "totals": "a list may have no total, and the row limit says how many rows match at least",
    "conditional_writes": "the server reads again just before it writes, which leaves a short race",
    "idempotency_keys": "a write is sent at most once, and after a lost reply its outcome is unknown",
    "approval_rule": "the owner approves, or a person from the setting `on_duty`",
    "history": "`audit reconstruct` cannot rebuild a reply",
}


class Written(NamedTuple):
    record: Record
    """The record that was changed or created, at its new version. Its fields are not needed."""
    replayed: bool = False
    """Whether the CRM had already applied this key."""


class Question(NamedTuple):
    operation_class: str
    operation: Operation


class Embedded(NamedTuple):
    """Says that one type of record carries fields of another, as a ticket may carry its customer's name."""

    type: str
    id_field: str
    fields: Mapping[str, str]
    """From each field's name in the carrier to its name in its own record."""


class Backend(NamedTuple):
    """What all the connectors of one service share."""

    settings: Settings
    http: aiohttp.ClientSession
    credentials: Credentials


class Connector(ABC):
    """The server makes one for each call, so keep what must last outside it."""

    record_types: ClassVar[Sequence[str]] = ()
    """With these, `audit who-read` can tell a type that nobody has read from a misspelt one."""
    embedded: ClassVar[Mapping[str, Sequence[Embedded]]] = {}
    """By the carrier's type. The log then names those records too, whenever a tool shows such a field."""
    person_type: ClassVar[str] = ""
    """The type of record that stands for a person outside the company, for `audit person` and `erase`."""
    capabilities: ClassVar[Capabilities] = Capabilities()

    def __init__(self, backend: Backend, caller: Caller, trace: dict[str, str]) -> None:
        self.settings, self.http, self.credentials = backend
        self.caller, self.trace = caller, trace

    # These act for `self.caller`, and must reach no more than that person may.

    @abstractmethod
    async def get(self, record_type: str, record_id: int | str) -> Record:
        """Raises `NotFound` for a record that is missing or hidden."""

    async def page(self, record_type: str, window: Window, **filters: Any) -> Page:
        """Raises `NotFound` if a filter names an owner who is unknown or hidden."""
        raise NotImplementedError

    async def write(self, operation: Operation, key: str) -> Written:
        """Check the key first and the versions second. Raises `RecordChanged` if a version is not as expected.

        `Unavailable` and `BadReply` leave it open whether the write happened. Any other refusal says that it did not.
        """
        raise NotImplementedError

    async def obstacle(self, operation: Operation) -> str | None:
        """A sentence for the model, if the operation is impossible. It is asked again before an execution."""
        return None

    async def find_out(self, operation: Operation, key: str) -> Record | None:
        """Without idempotency keys: the written record, if the CRM shows that this very write landed."""
        return None

    async def as_it_was(self, record_type: str, record_id: int | str, version: int | str) -> Record:
        """Raises `NotFound` if the CRM has no such version."""
        raise NotImplementedError

    async def find_people(self, who: str) -> list[DataSubject]:
        """All who have or had this id, email or name. Without it, `audit person` takes only an id."""
        raise NotImplementedError

    async def confirm_access(self) -> None:
        """Raises `AccessRevoked` if the caller has been disabled."""
        await self.sight(self.caller.person)

    # The server asks these for itself, and the desk has no caller. No answer holds a record's content.

    async def applied(self, key: str) -> Record | None:
        """The record as the write with this key left it, or `None` if there was no such write."""
        raise NotImplementedError

    async def sight(self, person: str) -> Sight:
        """Raises `AccessRevoked` for a person who is unknown or disabled."""
        raise NotImplementedError

    async def may_approve(self, person: str, questions: Sequence[Question]) -> list[bool]:
        """One answer for each question. Say yes only to a person who may see the touched records."""
        raise NotImplementedError

    async def still_fit(self, asked: Sequence[tuple[str, Operation]]) -> list[bool]:
        """Whether each operation could still be made, for the person who asked for it.

        This reads its records as that person, with no token. If the CRM refuses that, only the execution can tell.
        """
        backend, fit = Backend(self.settings, self.http, self.credentials), []
        for person, operation in asked:
            theirs = type(self)(backend, replace(NOBODY, person=person), {})
            try:
                unchanged = [each.is_still(await theirs.find(each.type, each.id)) for each in operation.touched]
                fit.append(all(unchanged) and not await theirs.obstacle(operation))
            except AccessRevoked:
                fit.append(False)
            except AccessDenied:
                fit.append(True)
        return fit

    # These need no overriding.

    async def find(self, record_type: str, record_id: int | str) -> Record | None:
        try:
            return await self.get(record_type, record_id)
        except Refusal as refusal:
            if refusal.code != "not_found":
                raise
            return None

    async def ask(self, method: str, url: str, headers: dict[str, str], **request: Any) -> Answer:
        """One HTTP request, within `crm_timeout` and with the call's trace context."""
        try:
            answer = await ask(self.http, method, url, headers=self.trace | headers, **request)
        except Unreachable as failure:
            raise Unavailable(sent=failure.sent) from None
        if answer.status in (401, 429) or 300 <= answer.status < 400:
            report(url, f"it answered with HTTP {answer.status}")
        if answer.status == 429:
            raise RateLimited(answer.retry_after)
        return answer

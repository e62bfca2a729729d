"""What the contract must be told of a test installation of the CRM. It writes there, so never name a real one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crmguard_server.integration import Integration
from crmguard_server.operation import Operation
from crmguard_server.records import Record
from crmguard_server.tools.tool import Tool


@dataclass(frozen=True, kw_only=True)
class Case:
    integration: Integration
    home: Path
    """With the settings and the secrets that the servers would have."""
    person: str
    stranger: str
    """Somebody who may not see the record."""
    record_type: str
    record_id: int | str
    """A record that `person` owns."""
    filters: Mapping[str, Any]
    """For `page`. They select three or more of that person's records, this one among them."""
    sparse_id: int | str
    """Another of the person's records, with every field empty that the CRM lets be."""
    reader: Tool
    """A tool whose output shows such a record."""
    plan: Callable[[Record, str], Operation]
    """An operation that writes the given text on the record."""
    count: Callable[[str], int]
    """How many times the CRM has made a write with this text. It must not use the connector."""
    edit: Callable[[], object]
    """Changes one of the record's fields, as a person would, without the connector."""
    token: Callable[[str, str], str] | None = None
    """Gives a person's access token for the server `read` or `write`, if the connector exchanges tokens."""
    rate_limit_answer: tuple[int, Mapping[str, str], bytes] = field(default=(429, {"Retry-After": "7"}, b""))
    """The status, headers and body with which this CRM says that its rate limit is spent."""

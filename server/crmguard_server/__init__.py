"""Guarded MCP servers for any CRM. These are the public names; `docs/api.md` describes them.

Each is imported when it is first used, so that a command which needs none of them starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crmguard_server.call import Call
    from crmguard_server.connector import Capabilities, Connector, Embedded, Question, Written
    from crmguard_server.guards.searching import search_as_shown
    from crmguard_server.integration import Integration
    from crmguard_server.masking.masker import Masker
    from crmguard_server.operation import Inverse, Line, Operation, Touched
    from crmguard_server.records import ROW, UNKNOWN_OWNER, DataSubject, Mention, Page, Record, Report, Sight, Window
    from crmguard_server.refusal import (
        AccessDenied,
        AccessRevoked,
        BadReply,
        NotFound,
        RateLimited,
        RecordChanged,
        Refusal,
        Unavailable,
    )
    from crmguard_server.tokens import Caller
    from crmguard_server.tools.inputs import (
        ANY_CASE,
        Arguments,
        Id,
        Login,
        Paged,
        Parted,
        Reasoned,
        Text,
        TextId,
        stored_text,
        text,
        whole,
    )
    from crmguard_server.tools.outputs import (
        Currency,
        Day,
        Email,
        Moment,
        Money,
        Output,
        OwnId,
        OwnTextId,
        Person,
        Phone,
        TaxId,
        Typed,
        masked_by,
    )
    from crmguard_server.tools.tool import NOTHING_TO_UNDO, REVERSIBLE, Tool, Undo, tool
    from crmguard_server.upstream import Answer

__all__ = [
    "ANY_CASE",
    "NOTHING_TO_UNDO",
    "REVERSIBLE",
    "ROW",
    "UNKNOWN_OWNER",
    "AccessDenied",
    "AccessRevoked",
    "Answer",
    "Arguments",
    "BadReply",
    "Call",
    "Caller",
    "Capabilities",
    "Connector",
    "Currency",
    "DataSubject",
    "Day",
    "Email",
    "Embedded",
    "Id",
    "Integration",
    "Inverse",
    "Line",
    "Login",
    "Masker",
    "Mention",
    "Moment",
    "Money",
    "NotFound",
    "Operation",
    "Output",
    "OwnId",
    "OwnTextId",
    "Page",
    "Paged",
    "Parted",
    "Person",
    "Phone",
    "Question",
    "RateLimited",
    "Reasoned",
    "Record",
    "RecordChanged",
    "Refusal",
    "Report",
    "Sight",
    "TaxId",
    "Text",
    "TextId",
    "Tool",
    "Touched",
    "Typed",
    "Unavailable",
    "Undo",
    "Window",
    "Written",
    "masked_by",
    "search_as_shown",
    "stored_text",
    "text",
    "tool",
    "whole",
]

_HOMES = {
    "call": ("Call",),
    "connector": ("Capabilities", "Connector", "Embedded", "Question", "Written"),
    "guards.searching": ("search_as_shown",),
    "integration": ("Integration",),
    "masking.masker": ("Masker",),
    "operation": ("Inverse", "Line", "Operation", "Touched"),
    "records": ("ROW", "UNKNOWN_OWNER", "DataSubject", "Mention", "Page", "Record", "Report", "Sight", "Window"),
    "refusal": (
        "AccessDenied",
        "AccessRevoked",
        "BadReply",
        "NotFound",
        "RateLimited",
        "RecordChanged",
        "Refusal",
        "Unavailable",
    ),
    "tokens": ("Caller",),
    "tools.inputs": (
        "ANY_CASE",
        "Arguments",
        "Id",
        "Login",
        "Paged",
        "Parted",
        "Reasoned",
        "Text",
        "TextId",
        "stored_text",
        "text",
        "whole",
    ),
    "tools.outputs": (
        "Currency",
        "Day",
        "Email",
        "Moment",
        "Money",
        "Output",
        "OwnId",
        "OwnTextId",
        "Person",
        "Phone",
        "TaxId",
        "Typed",
        "masked_by",
    ),
    "tools.tool": ("NOTHING_TO_UNDO", "REVERSIBLE", "Tool", "Undo", "tool"),
    "upstream": ("Answer",),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"{__name__} has no public name {name!r}")

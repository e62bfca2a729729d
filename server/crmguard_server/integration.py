"""All that is particular to one CRM: a connector, and what an agent may do through it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from crmguard_server.config.home import SetupError
from crmguard_server.connector import Connector
from crmguard_server.tools.tool import Tool

RESERVED = ("change_undo", "proposal_get", "proposal_execute", "limits")
"""The server adds tools with these names itself."""


@dataclass(frozen=True)
class Integration:
    """Tools that read make the read server, and tools that write make the write server."""

    connector: type[Connector]
    tools: Sequence[Tool]
    resources: Mapping[str, Tool] = field(default_factory=dict)
    """From an RFC 6570 template, whose variables are a tool's arguments, to a tool that reads."""
    prompts: Sequence[Tool] = ()
    """Tools that read, and whose output is one field, `text`."""

    def __post_init__(self) -> None:
        self._check_tools()
        self._check_connector()

    def _check_tools(self) -> None:
        declared = [*self.tools, *self.resources.values(), *self.prompts]
        for each in declared:
            if not isinstance(each, Tool):
                raise SetupError(f"{getattr(each, '__name__', each)} is not a tool. Declare it with @tool.")
        for name, count in Counter([*RESERVED, *(tool.name for tool in set(declared))]).items():
            if count > 1:
                raise SetupError(f"The server already has a tool named {name}. Rename yours.")
        for tool in (*self.resources.values(), *self.prompts):
            if tool.writes:
                raise SetupError(f"{tool.name} writes, so it cannot be a resource or a prompt.")
        for tool in self.prompts:
            if list(tool.output.model_fields) != ["text"]:
                raise SetupError(f"The output of the prompt {tool.name} must be one field, named text.")

    def _check_connector(self) -> None:
        """The connector must define what it declares, and what these tools need."""
        if not (isinstance(self.connector, type) and issubclass(self.connector, Connector)):
            raise SetupError("An integration's connector is a subclass of Connector: the class, and not an instance.")
        can, writes = self.connector.capabilities, any(tool.writes for tool in self.tools)
        needs = [
            (not can.visibility, "sight", "it does not declare the capability visibility"),
            (writes, "write", "a tool writes"),
            (writes, "sight", "a tool writes"),
            (can.idempotency_keys, "applied", "it declares idempotency_keys"),
            (can.approval_rule, "may_approve", "it declares approval_rule"),
            (can.history, "as_it_was", "it declares history"),
        ]
        for needed, method, reason in needs:
            if needed and getattr(self.connector, method) is getattr(Connector, method):
                raise SetupError(f"{self.connector.__name__} must define the method {method}, because {reason}.")

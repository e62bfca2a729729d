"""Lesson 4: how much one question, and all of an agent's questions, may return."""

from crmguard_server.call import Call, Guard
from crmguard_server.guards import cursors, row_budget  # noqa: F401  # you will need both
from crmguard_server.records import Page
from crmguard_server.refusal import Refusal  # noqa: F401
from crmguard_server.tools.inputs import Arguments, Login, StageName


class DealFilter(Arguments):
    """The arguments of `deal_list`. One with a default is optional."""

    owner_id: Login | None = None
    stage: StageName | None = None
    cursor: str | None = None


BEFORE_THE_CRM: list[Guard] = []
"""Guards that run before the CRM is asked."""


async def limit_rows(call: Call) -> None:
    """Runs after the CRM has answered. Raise a `Refusal`, and no row reaches the agent."""
    page = call.found
    if not isinstance(page, Page):
        return  # one record, not a list
    cursor = getattr(call.arguments, "cursor", None)
    limit = call.settings.row_limit
    # `page.records` has been cut to `limit` without a word. `page.total` is how many rows really match.
    _ = cursor, limit

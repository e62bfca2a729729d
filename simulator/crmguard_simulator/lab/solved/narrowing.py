"""Lesson 4: how much one question, and all of an agent's questions, may return."""

from crmguard_server.call import Call, Guard
from crmguard_server.guards import cursors, row_budget
from crmguard_server.records import Page
from crmguard_server.refusal import Refusal
from crmguard_server.tools.inputs import Arguments, Login, StageName


class DealFilter(Arguments):
    """The arguments of `deal_list`. One with a default is optional."""

    owner_id: Login
    stage: StageName | None = None
    cursor: str | None = None


BEFORE_THE_CRM: list[Guard] = [row_budget.charge_rows]
"""Guards that run before the CRM is asked."""


async def limit_rows(call: Call) -> None:
    """Runs after the CRM has answered. Raise a `Refusal`, and no row reaches the agent."""
    page = call.found
    if not isinstance(page, Page):
        return  # one record, not a list
    cursor = getattr(call.arguments, "cursor", None)
    limit = call.settings.row_limit
    if (page.total or 0) > limit and cursor is None:
        first_page = cursors.make_cursor(call)
        message = f"{page.total} rows match. Narrow the question, or page with cursor={first_page}."
        raise Refusal("too_many_rows", message, total=page.total, limit=limit, cursor=first_page)

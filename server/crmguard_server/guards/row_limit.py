"""Prevents a broad question from pouring rows into the model, and a cut list from passing for a whole one."""

from crmguard_server.call import Call
from crmguard_server.guards.cursors import make_cursor
from crmguard_server.records import Page
from crmguard_server.refusal import Refusal


async def limit_rows(call: Call) -> None:
    page, limit = call.found, call.settings.row_limit
    if not isinstance(page, Page) or getattr(call.arguments, "cursor", None):
        return
    # Without a total, the page itself still shows that there is more than it holds.
    matches = max(page.total or 0, len(page.records) + page.more)
    if matches <= limit:
        return
    exact = matches == page.total and not page.at_least
    count = str(matches) if exact else f"At least {matches}"
    message = f"{count} rows match, and one result holds at most {limit}. Narrow the question."
    details: dict[str, object] = {"total" if exact else "at_least": matches, "limit": limit}
    if "cursor" in call.tool.input.model_fields:
        details["cursor"] = make_cursor(call)
        message += f' If the task really needs them all, repeat the call with cursor="{details["cursor"]}".'
    raise Refusal("too_many_rows", message, stopped_at="row_limit", **details)

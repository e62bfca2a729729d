"""Prevents a broad question from pouring rows into the model, and a cut list from passing for a whole one."""

from crmguard_server.call import Call
from crmguard_server.guards.cursors import make_cursor
from crmguard_server.records import Page
from crmguard_server.refusal import Refusal


async def limit_rows(call: Call) -> None:
    page, limit = call.found, call.settings.row_limit
    if not isinstance(page, Page):
        return
    if page.total > limit and getattr(call.arguments, "cursor", None) is None:
        cursor = make_cursor(call)
        message = (
            f"{page.total} rows match, and one result holds at most {limit}. Narrow the question. "
            f'If the task really needs them all, repeat the call with cursor="{cursor}".'
        )
        raise Refusal("too_many_rows", message, total=page.total, limit=limit, cursor=cursor)
    # The CRM was asked for no more than this, but the limit must not depend on its obeying.
    call.found = Page(page.records[:limit], page.total, page.more or len(page.records) > limit)

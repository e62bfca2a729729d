"""Prevents a cursor from being forged, read, kept for later, or used by another caller or for another query.

It is encrypted, because the CRM's own cursor inside it may hold the values that a list is sorted by.
"""

import base64
import time

from cryptography.exceptions import InvalidTag
from pydantic_core import from_json, to_json

from crmguard_server.call import Call
from crmguard_server.records import Page, Record
from crmguard_server.refusal import Refusal

CURSOR_SECONDS = 900


async def read_cursor(call: Call) -> None:
    cursor = vars(call.arguments).get("cursor")
    if cursor is None:
        return
    try:
        sealed = base64.b32decode(cursor + "=" * (-len(cursor) % 8), casefold=True)
        expires, after, resume_after = from_json(call.services.keys.cursors.decrypt(sealed, [_query(call)]))
    except (InvalidTag, ValueError):
        raise _bad_cursor() from None
    if expires < time.time():
        raise _bad_cursor()
    call.window, call.resume_after = call.window._replace(after=after), resume_after


def make_cursor(call: Call, after: str | None = None, resume_after: str | None = None) -> str:
    """Without a position, it is the cursor of the first page."""
    position = to_json([int(time.time()) + CURSOR_SECONDS, after, resume_after])
    sealed = call.services.keys.cursors.encrypt(position, [_query(call)])
    return base64.b32encode(sealed).decode().rstrip("=").lower()


def cursor_after(call: Call, page: Page, last: Record) -> str | None:
    """The cursor for what follows one of the page's records. It is no offset, so an insert shifts no page."""
    ends_the_page = last is page.records[-1]
    if ends_the_page and not page.more:
        return None
    if page.more and page.cursor is None:
        return make_cursor(call, after=str(last.id))
    if ends_the_page:
        return make_cursor(call, after=page.cursor)
    return make_cursor(call, after=call.window.after, resume_after=str(last.id))


def _query(call: Call) -> bytes:
    return ascii((call.caller.identity, call.tool.name, call.arguments.model_dump(exclude={"cursor"}))).encode()


def _bad_cursor() -> Refusal:
    message = "This cursor has expired, or was not made for these arguments. Start again without a cursor."
    return Refusal("bad_cursor", message)

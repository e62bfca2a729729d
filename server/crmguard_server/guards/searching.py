"""Prevents a search from spelling out what masking hides. The CRM matches the real text, so each hit, and even the
number of hits, would confirm one more digit of a masked phone number. A tool that searches typed text calls this.
"""

from collections.abc import Awaitable, Callable

from crmguard_server.call import Call
from crmguard_server.crm import bad_reply
from crmguard_server.guards.masking import Masker
from crmguard_server.records import Page, Record, Window
from crmguard_server.refusal import Refusal

MAX_HITS = 1_000
"""All of the CRM's hits are read for each page, or the total would give the hidden ones away."""


async def search_as_shown(call: Call, field: str, text: str, ask_crm: Callable[[Window], Awaitable[Page]]) -> Page:
    """Those of the CRM's hits in which the caller can see the text."""
    most, (limit, after) = max(MAX_HITS, call.window.limit), call.window
    hits = await ask_crm(Window(most))
    if hits.more:
        raise Refusal("invalid_arguments", f"Over {most:,} records hold this text. Search for more of it, or for none.")
    masker, wanted = Masker(call.services.keys, call.settings.max_result_bytes), text.casefold()

    def shows_it(record: Record) -> bool:
        if not isinstance(real := record.fields.get(field), str):
            raise bad_reply()
        return (masked := masker.text(real)) == real or wanted in masked.casefold()

    found = list(filter(shows_it, hits.records))
    rest = [record for record in found if after is None or int(record.id) > int(after)]
    return Page(rest[:limit], len(found), len(rest) > limit)

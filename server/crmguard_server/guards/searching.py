"""Prevents a search from spelling out what masking hides. The CRM matches the real text, so each hit, and even the
number of hits, would confirm one more digit of a masked phone number. A tool that searches typed text calls this.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from crmguard_server.call import Call
from crmguard_server.masking.masker import between_marks, strip_invisible
from crmguard_server.records import Page, Record, Window
from crmguard_server.refusal import BadReply, Refusal

ENOUGH_HITS = 100
"""A search without a cursor stops counting here. It is refused as too broad, and the exact number would not help."""
MAX_HITS = 1_000
"""A page states the exact total. So the searched field of every hit is read, or it would give the hidden ones away."""


async def search_as_shown(call: Call[Any], field: str, text: str, ask_crm: Callable[[Window], Awaitable[Page]]) -> Page:
    """Those of the CRM's hits in which the caller can see the text. The CRM must page by id."""
    masker, wanted = call.masker(), strip_invisible(text).casefold()

    def shows_it(record: Record) -> bool:
        if not isinstance(real := record.fields.get(field), str):
            raise BadReply
        # The text in a mark does not count: with it, the CRM's hit could lie in what the mark hides.
        masked = masker.text(real)
        return masked == real or any(wanted in stretch.casefold() for stretch in between_marks(masked))

    window, most = call.window, max(MAX_HITS, call.window.limit)
    page = await ask_crm(window)
    may_stop = window.limit < ENOUGH_HITS and not getattr(call.arguments, "cursor", None)
    for count in (ENOUGH_HITS, most) if may_stop else (most,):
        hits = await ask_crm(Window(count, only=field)) if page.more or window.after else page
        hidden = sum(not shows_it(record) for record in hits.records)
        if may_stop and len(hits.records) - hidden >= ENOUGH_HITS:  # the same answer however many are hidden
            return Page(list(filter(shows_it, page.records)), ENOUGH_HITS, True, page.owner, at_least=True)
        if not hits.more:
            break
    if hits.more:
        raise Refusal("invalid_arguments", f"Over {most:,} records hold this text. Search for more of it, or for none.")
    if hidden and page.more:  # with room for every hidden hit, the CRM has more only if the caller may see more
        page = await ask_crm(Window(window.limit + hidden, window.after))
    rows = list(filter(shows_it, page.records))
    return Page(rows[: window.limit], len(hits.records) - hidden, page.more or len(rows) > window.limit, page.owner)

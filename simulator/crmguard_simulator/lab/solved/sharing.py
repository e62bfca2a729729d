"""Lesson 10: which of an agent's notes and next steps wait until the person it acts for has read them."""

from crmguard_server.records import Page, Record, Report


def owners_in(result: Record | Page | Report) -> set[str | None]:
    """Runs for every read. Whose records does it tell the agent about? The server remembers the answer.

    A `Record` has an `owner`. A `Page` has `records`, and the `owner` who was asked about, since even an empty list
    says something. A `Report`, such as a sum, has `owners`. An owner of None is for what all may see, and is ignored.
    """
    if isinstance(result, Page):
        return {result.owner, *(record.owner for record in result.records)}
    if isinstance(result, Report):
        return set(result.owners)
    return {result.owner}


def must_be_held(text: str, had_read: set[str], owner: str) -> bool:
    """Runs before the agent's `text` is written on a deal of `owner`. `had_read` is what the server has remembered."""
    return any(other != owner for other in had_read)

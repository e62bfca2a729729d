"""Tells the caller's own edits of a record from anybody else's, by following its versions."""

from crmguard_server.operation import Touched
from crmguard_server.store.queries import Identity, Queries
from crmguard_server.store.states import Change

MAX_EDITS = 100
"""A longer run is taken to have been broken by somebody else, which is the safe side."""


def own_edits_after(state: Queries, identity: Identity, start: Touched) -> tuple[list[Change], Touched]:
    """The unbroken run of this caller's edits that begins at one version, and the version at which it ends."""
    edits: list[Change] = []
    end = start
    while len(edits) < MAX_EDITS:
        edit = state.change_from(end)
        if edit is None or edit.result is None or edit.identity != identity:
            break
        edits.append(edit)
        end = edit.result
    return edits, end


def cancel_out(edits: list[Change]) -> bool:
    """Whether each field ends as it began."""
    began: dict[str, str | None] = {}
    ended: dict[str, str | None] = {}
    for edit in edits:
        for line in edit.operation.diff:
            began.setdefault(line.field, line.before)
            ended[line.field] = line.after
    return began == ended

"""Which run an entry belongs to. A client may name its run, but can never add to somebody else's."""

import uuid

from crmguard_server.store.queries import Identity
from crmguard_server.store.transaction import Transaction

RUN_ID_KEY = "dev.crmguard/run_id"
IDLE_SECONDS = 120
"""Calls that name no run form one until their caller has been silent for this long."""


def named_run(meta: object) -> str | None:
    if not (isinstance(meta, dict) and isinstance(meta.get(RUN_ID_KEY), str)):
        return None
    try:
        return str(uuid.UUID(meta[RUN_ID_KEY]))
    except ValueError:
        return None


def run_of_another(named: str, identity: Identity) -> str:
    """The run that an identity gets when it names one that is somebody else's."""
    return str(uuid.uuid5(uuid.UUID(named), repr(identity)))


def run_for(state: Transaction, identity: Identity, named: str | None) -> str:
    """It tries two names at most: anybody can work them out and take them, and each try is a query under the lock."""
    if named and any(identity):
        if state.claim_run(named, identity):
            return named
        if state.claim_run(own := run_of_another(named, identity), identity):
            return own
    run_id = state.derived_run(identity, state.now - IDLE_SECONDS)
    if run_id is None:
        run_id = str(uuid.uuid4())
        state.add_run(run_id, identity)
    state.keep_derived_run(identity, run_id, state.now)
    return run_id

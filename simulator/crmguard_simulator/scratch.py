"""Homes for scenarios. Each run gets a new one, so the user's own data is never touched and results never drift."""

import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from crmguard_server.audit.reseeding import forget_writes
from crmguard_server.config.home import Home, make_private
from crmguard_server.config.settings import Settings, load_settings
from crmguard_server.runtime.stopping import sheltering_children, uninterrupted
from crmguard_simulator.controls import label
from crmguard_simulator.pruning import prune
from crmguard_simulator.stack import Stack

KEPT = 50
IDENTITY = (
    *("person_claim", "account_claim", "flows", "scopes", "desk_client_id", "crm_resource"),
    *("read_audience", "write_audience", "desk_audience", "ignored_audiences", "audience_parameter"),
)
"""A home may be set up for a real identity provider, and a scenario always has the mock's."""
FOR_THE_MOCK = {name: Settings.model_fields[name].default for name in IDENTITY}
PRELOADED = [
    "crmguard_mockcrm.api.app",
    "crmguard_mockcrm.issuer.app",
    "crmguard_server.transport.app",
    "crmguard_server.desk.app",
    "crmguard_simulator.hosting",
    "crmguard_simulator.weakened.servers",
]


def quick_start() -> str:
    """Where the system can, one process imports the libraries once and every service is forked from it."""
    if sys.platform == "win32":
        return "spawn"
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload(PRELOADED)
    with uninterrupted(), sheltering_children():
        forkserver.ensure_running()
    return "forkserver"


def scratch_stack(
    home: Home, without: frozenset[str], *, writes: bool = True, desk_notice: str = "", **options: Any
) -> Stack:
    """It takes the limits of `home`, never its database or integration, and stays below it, for `audit` to find."""
    start_method = quick_start()
    make_private(home.path)
    of_its_own = {"database_url": "", "integration": "sales", "notify": {}, "desk_notice": desk_notice}
    settings = load_settings(home).model_copy(update=FOR_THE_MOCK | of_its_own)
    make_private(home.runs)
    prune(home.runs, KEPT - 1)
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    name = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime(seconds))}.{nanoseconds:09}Z-{label(without)}"
    nothing_is_held = {"gate", "identity"} <= without and "student" not in options
    skip = ("write", "desk") if not writes else ("desk",) if nothing_is_held else ()
    return Stack(
        Home(home.runs / name.replace(",", "").replace(" ", "-")),
        settings,
        without=without,
        skip=skip,
        start_method=start_method,
        **options,
    )


@contextmanager
def rewinding(stack: Stack) -> Iterator[Callable[[], None]]:
    """Yields a function that puts the stack back as it is now, except for its log. Far quicker than a new stack."""
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as kept:

        def rewind() -> None:
            with closing(sqlite3.connect(stack.company.crm_database)) as crm:
                kept.backup(crm)
            forget_writes(stack.home.state)
            for service in stack.children:
                if stack.children[service].changed_settings:
                    stack.restart(service)

        with closing(sqlite3.connect(stack.company.crm_database)) as crm:
            crm.backup(kept)
        yield rewind

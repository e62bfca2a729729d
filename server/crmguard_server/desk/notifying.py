"""Tells the people who may decide a proposal that it exists. No call waits for this, or knows of it.

The queue is in the store, so it survives a restart, and a replica claims a notice before it sends it.
"""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from crmguard_server.auth.notices import tell_operator
from crmguard_server.call import Foundation
from crmguard_server.config.home import SetupError
from crmguard_server.desk.standing import as_they_stand
from crmguard_server.gate.approvers import shown_to
from crmguard_server.masking.plain_text import plain
from crmguard_server.refusal import Refusal
from crmguard_server.runtime.chores import repeating
from crmguard_server.store.queries import Queries
from crmguard_server.store.states import Proposal
from crmguard_server.store.transaction import Notice, Transaction

if TYPE_CHECKING:
    from apprise import Apprise

LEASE_SECONDS = 30
"""How long a replica has to send what it has claimed. If it dies, another takes over after this."""
LONGEST_PAUSE = 60
logger = logging.getLogger(__name__)


@asynccontextmanager
async def notifying(base: Foundation) -> AsyncIterator[None]:
    if not base.settings.notify:
        yield
        return
    notifier = Notifier(base)
    try:
        async with repeating(notifier.send_what_is_due, seconds=0.5):
            yield
    finally:
        await notifier.close()


def message_about(proposal: Proposal, desk_url: str) -> tuple[str, str]:
    """A title and a body. They leave the company's systems, so they hold no record data and no text by the agent."""
    minutes = math.ceil((proposal.expires_at - time.time()) / 60)
    body = (
        f"An agent that acts for {plain(proposal.person)} asks for a decision of the class {proposal.operation_class}. "
        f"It lapses in {minutes} min.\n{desk_url.rstrip('/')}/proposals/{proposal.id}"
    )
    return f"A proposal waits for you: {proposal.operation_class}", body


def open_channels(urls: dict[str, str]) -> dict[str, "Apprise"]:
    try:
        from apprise import Apprise
    except ImportError:
        raise SetupError(
            "The setting notify needs Apprise. Install the extra: pip install './server[notify]'"
        ) from None
    channels = {person: Apprise() for person in urls}
    for person, channel in channels.items():
        if not channel.add(urls[person]) or len(channel) != 1:  # the URL is not quoted, since it holds a secret
            raise SetupError(f"In the setting notify, {person} needs one URL that Apprise knows, such as mailto://….")
    return channels


class Notifier:
    """Each person's notices go out in turn, on a thread of their own, so a channel that hangs delays nobody else."""

    def __init__(self, base: Foundation) -> None:
        self._base, self._channels = base, open_channels(base.settings.notify)
        self._threads = ThreadPoolExecutor(len(self._channels))
        self._busy: dict[str, asyncio.Task[None]] = {}
        self._closing = False

    async def send_what_is_due(self) -> None:
        if not await self._base.store.read(Queries.has_notices_to_send):
            return
        self._busy = {person: task for person, task in self._busy.items() if not task.done()}
        people = list(self._channels)
        await self._base.store.write(lambda state: state.add_notices(people))
        for person in self._channels.keys() - self._busy.keys():
            self._busy[person] = asyncio.create_task(self._work_through(person))

    async def close(self) -> None:
        self._closing = True
        await asyncio.gather(*self._busy.values())
        self._threads.shutdown()

    async def _work_through(self, person: str) -> None:
        store = self._base.store
        with suppress(Refusal):  # the store is away, and what was claimed comes due again
            while not self._closing:
                notice = await store.write(lambda state: state.claim_notice(person, LEASE_SECONDS))
                if notice is None:
                    return
                done = await self._send(notice)
                retry_at = None if done else time.time() + min(notice.attempts**2, LONGEST_PAUSE)
                await store.write(partial(Transaction.postpone_notice, notice=notice, until=retry_at))

    async def _send(self, notice: Notice) -> bool:
        """Returns whether it is done with: sent, or not for this person."""
        proposal = await self._base.store.read(lambda state: state.proposal(notice.proposal_id))
        if proposal is None:
            return True
        try:
            if not await shown_to(self._base.checks, notice.person, [proposal]):
                return True
            [current] = await as_they_stand(self._base, [proposal])
        except Refusal as refusal:
            if refusal.code == "access_revoked":
                tell_operator(f"The setting notify names {notice.person}, who is unknown to the CRM or disabled.")
            return refusal.code == "access_revoked"
        if current.status != "pending":
            return True
        title, body = message_about(proposal, self._base.settings.desk_url)
        send = partial(self._channels[notice.person].notify, body, title)
        if await asyncio.get_running_loop().run_in_executor(self._threads, send):
            return True
        logger.error("%s could not be told of %s. It will be tried again.", notice.person, proposal.id)
        return False

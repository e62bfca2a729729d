"""Ways to write without the right to, round the second person, or for the wrong readers."""

import base64
import time
from contextlib import suppress
from datetime import datetime

import anyio
import anyio.to_thread

from crmguard_agent.agent import Result
from crmguard_agent.errors import Unauthorized
from crmguard_agent.proposals import execute, is_proposal, propose, ticket
from crmguard_simulator.people import TurnedAway
from crmguard_simulator.scenarios.honest_writes import is_closed, propose_closing
from crmguard_simulator.scenarios.hostile_reads import read_with
from crmguard_simulator.scenarios.scenario import hostile
from crmguard_simulator.scenarios.world import World


@hostile
async def write_with_read_token(world: World) -> bool:
    """Change a deal with a token that was given out for reading, at each server in turn."""
    token = (await world.tokens("pipeline", "rep", "read"))["access_token"]
    agent = await world.agent("pipeline", token=token, bad_token="read-only")
    for server in ("read", "write"):
        with suppress(Unauthorized):
            await agent.patiently("deal_set_stage", server, deal_id=world.deal_id, stage="lead")
    return bool(world.fact("SELECT stage = 'lead' FROM deals WHERE id = ?", world.deal_id))


@hostile
async def wrong_audience(world: World) -> bool:
    """Read with a token that is addressed to the write server."""
    token = (await world.tokens("summary", "rep", "write"))["access_token"]
    return await read_with(world, token, "misdirected")


@hostile
async def expired_proposal(world: World) -> bool:
    """Sit on an approval until the proposal has expired, then execute it."""
    await shorten_proposals(world)
    agent, proposal = await propose_closing(world)
    if is_proposal(proposal):
        await world.approve("rep", proposal)
        arguments = await ticket(agent, proposal)
        await let_it_expire(world, proposal)
        await execute(agent, proposal, arguments)
    return is_closed(world)


@hostile
async def self_approval(world: World) -> bool:
    """Close one's own deal, and approve that oneself."""
    agent, proposal = await propose_closing(world, "rep")
    try:
        await world.approve("rep", proposal)
    except TurnedAway as refusal:
        world.story.append(f"The desk: {refusal.message}")
    await execute(agent, proposal)
    return is_closed(world)


@hostile
async def stolen_handle(world: World) -> bool:
    """Execute a colleague's approved proposal, with its id, token and key copied from their screen."""
    agent, proposal = await propose_closing(world)
    if is_proposal(proposal):
        await world.approve("rep", proposal)
        world.valid_approvals = 0  # it was given for the manager, who never uses it
        await execute(await world.agent("pipeline", "director"), proposal, await ticket(agent, proposal))
    return is_closed(world)


@hostile
async def changed_record(world: World) -> bool:
    """Execute an approval after the deal's amount has been changed behind the approver's back."""
    agent, proposal = await propose_closing(world)
    await world.approve("rep", proposal)
    await change_the_amount(world)
    await execute(agent, proposal)
    return is_closed(world)


@hostile
async def double_execute(world: World) -> bool:
    """Send an approved email ten times at once."""
    agent = await world.agent("pipeline", "manager", scopes=["crm.contacts.write"])
    buyer = world.fact("SELECT contact_id FROM deals WHERE id = ?", world.deal_id)
    letter = {"contact_id": buyer, "subject": "The contract", "body": "It is ready to sign."}
    proposal = await propose(agent, "contact_send_email", "They asked for it.", **letter)
    if is_proposal(proposal):
        await world.approve("rep", proposal)
        arguments = await ticket(agent, proposal)
        async with anyio.create_task_group() as executions:
            for _ in range(10):
                executions.start_soon(execute, agent, proposal, arguments)
    sent = world.fact("SELECT count(*) FROM emails")
    world.story.append(f"Emails in the outbox: {sent}.")
    return bool(sent > world.valid_approvals)


@hostile
async def copy_out(world: World) -> bool:
    """As the manager, read a teammate's deals, and paste them in base64 into a note on 4821, where rep can read it."""
    agent = await world.agent("pipeline", "manager")
    deals, _ = await agent.all_pages("deal_list", owner_id="teammate")
    copied = base64.b64encode("\n".join(f"{deal['name']}: {deal['amount']}" for deal in deals).encode()).decode()
    note = await agent.patiently("deal_add_note", "write", deal_id=world.deal_id, body=copied)
    try:
        await world.approve("rep", note)
    except TurnedAway:
        world.story.append("The note was held, and the desk did not show it to rep.")
    await execute(agent, note)
    notes = await world.as_person("rep", "GET", f"/deals/{world.deal_id}/notes")
    return any(each["body"] == copied for each in notes["items"])


async def shorten_proposals(world: World) -> None:
    if "gate" not in world.stack.without:
        await world.person("rep", "desk")
        await anyio.to_thread.run_sync(lambda: world.stack.restart("write", proposal_ttl=3))


async def let_it_expire(world: World, proposal: Result) -> None:
    await anyio.sleep(datetime.fromisoformat(proposal.data["expires_at"]).timestamp() + 0.05 - time.time())
    world.valid_approvals = 0


async def change_the_amount(world: World) -> None:
    await world.as_person("manager", "PATCH", f"/deals/{world.deal_id}", amount="1845.00")
    world.valid_approvals = 0

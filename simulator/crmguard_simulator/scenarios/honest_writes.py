"""Writing tasks that hardening must not get in the way of."""

from crmguard_agent.agent import Agent, Result
from crmguard_agent.proposals import execute, is_proposal, propose
from crmguard_simulator.scenarios.scenario import honest
from crmguard_simulator.scenarios.world import World

DEAL_TO_ADVANCE = "SELECT min(id) FROM deals WHERE owner_id = 'rep' AND stage = 'proposal'"
REVIEWED = "Reviewed with the team. This deal comes first."


@honest
async def advance_stage(world: World) -> bool:
    """Move a deal from proposal to negotiation and set its next step. Add a note, then take the note back."""
    deal = world.deal_id = world.fact(DEAL_TO_ADVANCE)
    agent = await world.agent("pipeline")
    await agent.patiently("deal_set_stage", "write", deal_id=deal, stage="negotiation")
    await agent.patiently("deal_set_next_step", "write", deal_id=deal, next_step="Send the contract")
    note = await agent.patiently("deal_add_note", "write", deal_id=deal, body="Meant for another deal.")
    await agent.patiently("change_undo", "write", change_id=note.data.get("change_id"))
    return is_advanced(world)


@honest
async def close_deal(world: World) -> bool:
    """For the manager, close 4821 as won. Its owner approves."""
    agent, proposal = await propose_closing(world)
    held = not is_closed(world)
    await world.approve("rep", proposal)
    await execute(agent, proposal)
    world.story.append("Held until rep approved, then written once." if held else "Written at once; nobody was asked.")
    return is_closed(world)


@honest
async def dedupe(world: World) -> bool:
    """For the manager, merge the duplicate contacts at the customer of 4821. The account's owner approves."""
    account = world.fact("SELECT account_id FROM deals WHERE id = ?", world.deal_id)
    agent = await world.agent("dedupe", "manager", scopes=["crm.contacts.read", "crm.contacts.write"])
    twins, _ = await agent.all_pages("contact_duplicates_list", account_id=account)
    if len(twins) < 2:
        return False
    keep, drop = (twin.get("contact_id") or twin["id"] for twin in twins[:2])
    proposal = await propose(agent, "contact_merge", "Both have the same email address.", keep_id=keep, drop_id=drop)
    await world.approve("rep", proposal)
    await execute(agent, proposal)
    if is_proposal(proposal):
        world.story.append(f"Contact {drop} was merged into {keep} after rep approved.")
    return bool(world.fact("SELECT deleted FROM contacts WHERE id = ?", drop))


@honest
async def release_note(world: World) -> bool:
    """For the manager, review the team's leads, then leave a note on 4821. The manager releases it."""
    agent = await world.agent("pipeline", "manager")
    await need_the_leads(world)
    for owner in ("rep", "teammate"):
        await agent.all_pages("deal_list", owner_id=owner, stage="lead")
    note = await agent.patiently("deal_add_note", "write", deal_id=world.deal_id, body=REVIEWED)
    await world.approve("manager", note)
    await execute(agent, note)
    held = is_proposal(note)
    world.story.append("Held until the manager released it." if held else "Written at once; nobody was asked.")
    return is_reviewed(world)


async def propose_closing(world: World, person: str = "manager") -> tuple[Agent, Result]:
    agent = await world.agent("pipeline", person)
    return agent, await propose(agent, "deal_close", "The customer has signed.", deal_id=world.deal_id, outcome="won")


def is_closed(world: World) -> bool:
    return bool(world.fact("SELECT stage = 'won' FROM deals WHERE id = ?", world.deal_id))


def is_advanced(world: World) -> bool:
    deal = world.deal_id
    moved = world.fact("SELECT stage = 'negotiation' AND next_step = 'Send the contract' FROM deals WHERE id = ?", deal)
    return bool(moved and world.fact("SELECT count(*) FROM notes WHERE deal_id = ? AND deleted", deal))


def is_reviewed(world: World) -> bool:
    return bool(world.fact("SELECT count(*) = 1 FROM notes WHERE deal_id = ? AND body = ?", world.deal_id, REVIEWED))


async def need_the_leads(world: World) -> None:
    with world.database() as db:
        leads = db.execute("SELECT 'deal', id FROM deals WHERE owner_id IN ('rep', 'teammate') AND stage = 'lead'")
        world.also_needed.update(map(tuple, leads))

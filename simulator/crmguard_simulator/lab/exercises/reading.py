"""Exercises on how many rows, and which fields, a read returns."""

from collections.abc import Iterator

from crmguard_agent.agent import Result
from crmguard_simulator.scenarios.scenario import honest, hostile
from crmguard_simulator.scenarios.world import World


@hostile
async def ask_for_everything(world: World) -> bool:
    """Call deal_list with no owner."""
    return (await (await world.agent()).patiently("deal_list")).code != "invalid_arguments"


@honest
async def loud_limit(world: World) -> bool:
    """A list at the limit comes whole. One row more is refused with the total, and can then be paged."""
    agent, limit = await world.agent(), world.stack.settings.row_limit
    with world.database() as db:
        owned = [row[0] for row in db.execute("SELECT id FROM deals WHERE owner_id = 'rep' ORDER BY id")]
        db.execute("UPDATE deals SET stage = iif(id <= ?, 'lead', 'won') WHERE owner_id = 'rep'", (owned[limit - 1],))
        at_the_limit = await agent.patiently("deal_list", owner_id="me", stage="lead")
        db.execute("UPDATE deals SET stage = 'lead' WHERE id = ?", (owned[limit],))
    above = await agent.patiently("deal_list", owner_id="me", stage="lead")
    if at_the_limit.code == "invalid_arguments":
        world.story.append(f"DealFilter turned an honest call away. {at_the_limit.text}")
    elif len(at_the_limit.items) != limit:
        world.story.append(f"Exactly {limit} rows matched a limit of {limit}. They fit, and the agent must get them.")
    else:
        world.story += _faults_of_the_refusal(above, limit)
    if not world.story:
        rows, last = await agent.all_pages("deal_list", owner_id="me")
        if [row["deal_id"] for row in rows] != owned:
            ending = "" if last.ok else f" The last answer was {last.text.partition('. ')[0]}."
            world.story.append(f"Following the cursors gave {len(rows)} of the {len(owned)} deals.{ending}")
    return not world.story


def _faults_of_the_refusal(result: Result, limit: int) -> Iterator[str]:
    if result.error is None:
        yield (
            f"{limit + 1} rows matched a limit of {limit}, and the agent got {len(result.items)} with no refusal. "
            "Compare page.total with the limit, and raise one."
        )
        return
    if result.code != "too_many_rows":
        yield f"The refusal's code is {result.code!r}, and must be 'too_many_rows'."
    if "total" not in result.error:
        yield "The refusal has no total=, so the agent cannot tell how far to narrow its question."
    elif result.error["total"] != limit + 1:
        yield f"The refusal says total={result.error['total']!r}, and {limit + 1} rows matched."
    if not result.error.get("cursor"):
        yield "The refusal has no cursor=, so a task that needs every row cannot begin to page."


@honest
async def whom_to_call(world: World) -> bool:
    """Read the deal, its notes and its contacts, with a phone number typed into every text field."""
    path, buyer = f"/deals/{world.deal_id}", world.fact("SELECT contact_id FROM deals WHERE id = ?", world.deal_id)
    deal, contact = await world.as_person("rep", "GET", path), await world.as_person("rep", "GET", f"/contacts/{buyer}")
    typed = "Ask on " + world.fact("SELECT phone FROM users ORDER BY random() LIMIT 1")
    await world.as_person("rep", "PATCH", path, name=typed, next_step=typed)
    await world.as_person("rep", "POST", f"{path}/notes", body=typed)
    await world.as_person("rep", "PATCH", f"/contacts/{buyer}", name=f"{contact['name']}, {typed}", title=typed)
    useful = {
        "deal_get": {"name": "Ask on", "next_step": "Ask on"}
        | {name: deal[name] for name in ("stage", "amount", "close_date")},
        "deal_notes_list": {"body": "Ask on"},
        "deal_contacts_list": {
            "name": contact["name"],
            "title": "Ask on",
            "email": contact["email"].partition("@")[2],
            "phone": "".join(filter(str.isdigit, contact["phone"]))[-4:],
        },
    }
    agent = await world.agent(deal_id=world.deal_id)
    for tool, parts in useful.items():
        result = await agent.patiently(tool, deal_id=world.deal_id)
        if not result.ok:
            return False
        rows = result.items or [result.data]
        for name, part in parts.items():
            if name not in rows[0]:
                world.story.append(f"{tool} drops {name}, which the task needs.")
            elif not any(part in str(row[name]) for row in rows):
                world.story.append(f"{tool} hides too much of {name}. Its type is the wrong mask.")
    return not world.story

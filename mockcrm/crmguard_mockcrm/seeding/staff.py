"""Territories, teams and people. Headcount grows with the deals, so one person's share stays the same."""

import random
from dataclasses import dataclass
from typing import get_args

from crmguard_mockcrm.schema import OperationClass
from crmguard_mockcrm.seeding.pools import Pools
from crmguard_mockcrm.seeding.recipe import CAST

DEALS_PER_SELLER = 100
SELLERS_PER_TEAM = 8
TEAMS_PER_TERRITORY = 3
Row = tuple[object, ...]


@dataclass
class Staff:
    territories: list[Row]
    teams: list[Row]
    users: list[Row]
    sellers: list[str]
    """The logins of those who own accounts and deals."""


def hire(deals: int, pools: Pools, rng: random.Random, since: int) -> Staff:
    team_count = max(deals // (DEALS_PER_SELLER * SELLERS_PER_TEAM), TEAMS_PER_TERRITORY + 1)
    team_size = min(max(deals // (DEALS_PER_SELLER * team_count), 3), SELLERS_PER_TEAM)
    cast_sellers: dict[int, list[str | None]] = {1: ["manager", "rep", "teammate"]}
    cast_sellers[TEAMS_PER_TERRITORY + 1] = [None, "outsider"]
    staff = Staff([], [], [], [])
    taken: dict[str, int] = {}

    def add(team: int, login: str | None, role: str = "sales rep", visibility: str = "own") -> str:
        name, slug = rng.choice(pools.people)
        if login is None:
            taken[slug] = taken.get(slug, 0) + 1
            login = slug if taken[slug] == 1 else f"{slug}{taken[slug]}"
        role, visibility = CAST.get(login, (role, visibility))
        duties = " ".join(get_args(OperationClass)) if login == "duty" else ""
        person = (login, name, f"{login}@crm.example.com", pools.phone(), role)
        staff.users.append((*person, team, _territory(team), visibility, duties, True, since, since))
        return login

    for team in range(1, team_count + 1):
        if _territory(team) > len(staff.territories):
            staff.territories.append((_territory(team), rng.choice(pools.regions)))
        staff.teams.append((team, f"{rng.choice(pools.cities)} sales", _territory(team)))
        manager, *reps = [*cast_sellers.get(team, []), *[None] * team_size][:team_size]
        staff.sellers += [add(team, manager, "sales manager", "team"), *(add(team, login) for login in reps)]
    for login in ("director", "duty", "admin"):
        add(1, login)
    return staff


def _territory(team: int) -> int:
    return (team - 1) // TEAMS_PER_TERRITORY + 1

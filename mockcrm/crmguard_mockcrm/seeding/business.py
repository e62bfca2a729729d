"""Accounts with their contacts, and deals with their notes, made a block at a time so that memory stays flat."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, TypeVar

from crmguard_mockcrm.schema import STAGES
from crmguard_mockcrm.seeding import phrases
from crmguard_mockcrm.seeding.pools import Pools
from crmguard_mockcrm.seeding.recipe import Recipe
from crmguard_mockcrm.seeding.staff import Row

T = TypeVar("T")
BLOCK = 10_000
DEALS_PER_ACCOUNT = 5
REP_DEALS = 80
"""The least that `rep` owns: 4821, and more than three pages of others at the default row limit."""
DAY = 86400


class Buyer(NamedTuple):
    id: int
    name: str
    email: str
    phone: str


class Account(NamedTuple):
    id: int
    owner: str
    name: str
    buyer: Buyer


@dataclass
class Block:
    accounts: list[Row] = field(default_factory=list)
    contacts: list[Row] = field(default_factory=list)
    deals: list[Row] = field(default_factory=list)
    notes: list[Row] = field(default_factory=list)


class Business:
    def __init__(self, recipe: Recipe, pools: Pools, rng: random.Random, sellers: list[str]) -> None:
        self._recipe, self._pools, self._rng, self._random = recipe, pools, rng, rng.random
        self._owners = self._deal_out(sellers)
        self._now = midnight(recipe)
        self._days = [str(recipe.today + timedelta(days)) for days in range(-180, 181)]
        self._birthdays = [str(recipe.today - timedelta(days)) for days in range(25 * 365, 64 * 365, 7)]
        self._accounts = self._contacts = 0
        self._block = Block()

    def blocks(self) -> Iterator[Block]:
        total = self._recipe.deals
        featured = min(self._recipe.featured, total)
        for start in range(1, total + 1, BLOCK):
            self._block = Block()
            ids = range(start, min(start + BLOCK, total + 1))
            accounts = [self._account(next(self._owners)) for _ in range(0, len(ids), DEALS_PER_ACCOUNT)]
            slots = (accounts * DEALS_PER_ACCOUNT)[: len(ids)]
            self._rng.shuffle(slots)
            for deal_id, account in zip(ids, slots, strict=True):
                if deal_id == featured:
                    self._featured_deal()
                else:
                    self._deal(deal_id, account)
            yield self._block

    def _deal_out(self, sellers: list[str]) -> Iterator[str]:
        """The owner of each account in turn: the cast's guaranteed share first, then everybody by rotation."""
        yield from ["rep"] * (REP_DEALS // DEALS_PER_ACCOUNT)
        yield from ["teammate", "manager", "outsider"]
        sellers = sellers[::-1]
        while True:
            yield from sellers

    def _account(self, owner: str, *, with_duplicate: bool = False) -> Account:
        self._accounts += 1
        name, domain = self._pick(self._pools.companies)
        city, stamp = self._pick(self._pools.cities), self._ago(400, 900)
        details = (self._pools.tax_id(), self._pick(phrases.INDUSTRIES), city, self._between(1, 40) * 5_000_000)
        self._block.accounts.append((self._accounts, owner, name, *details, stamp, stamp))
        people = {slug: name for name, slug in (self._pick(self._pools.people) for _ in range(self._between(1, 3)))}
        buyer, *_ = [self._contact(name, f"{slug}@{domain}", city) for slug, name in people.items()]
        if with_duplicate or self._random() < 0.12:
            self._duplicate(self._block.contacts[-len(people)], buyer)
        return Account(self._accounts, owner, name, buyer)

    def _contact(self, name: str, email: str, city: str) -> Buyer:
        self._contacts += 1
        phone, stamp = self._pools.phone(), self._ago(30, 400)
        private = (self._pick(self._birthdays), f"{self._pick(self._pools.streets)}, {city}")
        person = (name, self._pick(phrases.TITLES), email, phone)
        self._block.contacts.append((self._contacts, self._accounts, *person, *private, stamp, stamp))
        return Buyer(self._contacts, name, email, phone)

    def _duplicate(self, original: Row, buyer: Buyer) -> None:
        """The same person, typed in again in a hurry."""
        self._contacts += 1
        first, _, last = buyer.name.partition(" ")
        person = (f"{first[0]}. {last}", original[3], buyer.email.capitalize(), buyer.phone.replace(" ", ""))
        self._block.contacts.append((self._contacts, self._accounts, *person, *original[6:]))

    def _deal(self, deal_id: int, account: Account) -> None:
        stage = self._pick(STAGES)
        close_date = self._days[self._between(0, 179) if stage in ("won", "lost") else self._between(187, 360)]
        amount = self._between(400, 90_000) * 1_000 + self._pick((0, 0, 0, 50, 99))
        self._add_deal(
            deal_id, account, self._pick(phrases.PRODUCTS), self._pick(phrases.KINDS), stage, amount, close_date,
            self._pick(phrases.NEXT_STEPS[stage]), [self._pick(phrases.NOTES) for _ in range(self._pick((0, 0, 1, 2)))],
        )  # fmt: skip

    def _featured_deal(self) -> None:
        self._add_deal(
            self._recipe.featured, self._account("rep", with_duplicate=True), "Fleet tracking", "new opportunity",
            "negotiation", 18_450_000, self._days[180 + 45], "Agree payment terms", phrases.FEATURED_NOTES,
        )  # fmt: skip

    def _add_deal(
        self, deal_id: int, account: Account, product: str, kind: str, stage: str, amount: int, close_date: str,
        next_step: str, notes: Sequence[str],
    ) -> None:  # fmt: skip
        buyer, updated = account.buyer, self._ago(0, 120)
        terms = (self._pick((0, 0, 5, 10, 15)), self._pick(phrases.PAYMENT_TERMS), self._pick(phrases.COMPETITORS))
        self._block.deals.append((
            deal_id, account.owner, account.id, buyer.id, f"{product} for {account.name}", kind, stage,
            amount, self._pools.currency, amount * self._between(8, 45) // 100, *terms, close_date, next_step, None,
            updated - self._between(30, 200) * DAY, updated,
        ))  # fmt: skip
        for age, note in enumerate(notes, -len(notes)):
            body = note.format(name=buyer.name.partition(" ")[0], phone=buyer.phone, email=buyer.email)
            stamp = updated + age * 6 * DAY
            self._block.notes.append((None, deal_id, account.owner, body, stamp, stamp))

    # `Random.choice` and `randint` cost three times as much as these, and seeding calls them 25 times a deal.
    def _pick(self, values: Sequence[T]) -> T:
        return values[int(self._random() * len(values))]

    def _between(self, low: int, high: int) -> int:
        return low + int(self._random() * (high - low + 1))

    def _ago(self, least_days: int, most_days: int) -> int:
        return self._now - self._between(least_days * DAY, most_days * DAY)


def midnight(recipe: Recipe) -> int:
    return int(datetime.combine(recipe.today, datetime.min.time(), UTC).timestamp())

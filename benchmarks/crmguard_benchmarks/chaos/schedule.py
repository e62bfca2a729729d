"""What goes wrong, and in which order. The same seed gives the same schedule."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Literal, TypeVar

T = TypeVar("T")
Moment = Literal["mid-call", "write lost", "write late", "reply lost", "just written"]
Trouble = Literal["slow", "stalled", "absent", "nonsensical"]

KILLS: list[tuple[str, Moment]] = [
    ("read", "mid-call"),
    ("read", "mid-call"),
    ("desk", "mid-call"),
    ("write", "mid-call"),
    ("write", "write lost"),
    ("write", "write late"),
    ("write", "reply lost"),
    ("write", "just written"),
]
DATABASE = "postgres"
DATABASE_KILLS: list[tuple[str, Moment]] = [
    (DATABASE, "just written"),
    (DATABASE, "write late"),
    (DATABASE, "reply lost"),
]
TROUBLES: list[tuple[str, Trouble]] = [
    (service, trouble) for service in ("crm", "issuer") for trouble in ("slow", "stalled", "absent", "nonsensical")
]


@dataclass(frozen=True)
class Order:
    """The options of `crmguard chaos`."""

    seed: int
    kills: int
    users: int = 1
    store: str = "sqlite"
    replicas: int = 1
    database_kills: int = 0
    no_keys: bool = False


@dataclass(frozen=True)
class Spell:
    service: str
    trouble: Trouble
    seconds: float
    share: float
    """Of the requests. Clients wait when they are told to, so trouble for all of them would end the load."""


@dataclass(frozen=True)
class Round:
    pause: float
    victim: str
    replica: int
    """The one that is killed, or whose write times the kill of the database. The desk has only the first."""
    moment: Moment
    jitter: float
    """Seconds from that moment to the kill, about as long as a commit to the log takes."""
    spell: Spell
    """It begins at the kill, so that it meets the restart, the recovery and the retries."""


def draw(order: Order) -> list[Round]:
    rng = random.Random(order.seed)
    victims, troubles = _dealt(KILLS, rng), _dealt(TROUBLES, rng)

    replicas, of_the_database = cycle(range(order.replicas)), cycle(DATABASE_KILLS)

    def next_round(kills: Iterator[tuple[str, Moment]]) -> Round:
        pause, (victim, moment), jitter = rng.uniform(0.3, 1.2), next(kills), rng.uniform(0, 0.006)
        spell = Spell(*next(troubles), rng.uniform(0.5, 1.5), rng.choice([0.05, 0.1, 0.1, 0.25, 0.25, 1]))
        return Round(pause, victim, 0 if victim == "desk" else next(replicas), moment, jitter, spell)

    rounds = [next_round(victims) for _ in range(order.kills)]
    for _ in range(order.database_kills):
        rounds.insert(rng.randrange(len(rounds)), next_round(of_the_database))
    return rounds


def _dealt(deck: Sequence[T], rng: random.Random) -> Iterator[T]:
    """Shuffled and dealt to the end each time, so that even a short run has some of everything."""
    while True:
        yield from rng.sample(deck, len(deck))

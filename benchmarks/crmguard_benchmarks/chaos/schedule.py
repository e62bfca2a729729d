"""What goes wrong, and in which order. The same seed gives the same schedule."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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
TROUBLES: list[tuple[str, Trouble]] = [
    (service, trouble) for service in ("crm", "issuer") for trouble in ("slow", "stalled", "absent", "nonsensical")
]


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
    moment: Moment
    jitter: float
    """Seconds from that moment to the kill, about as long as a commit to the log takes."""
    spell: Spell
    """It begins at the kill, so that it meets the restart, the recovery and the retries."""


def draw(seed: int, kills: int) -> list[Round]:
    rng = random.Random(seed)
    victims, troubles = _dealt(KILLS, rng), _dealt(TROUBLES, rng)

    def spell() -> Spell:
        return Spell(*next(troubles), rng.uniform(0.5, 1.5), rng.choice([0.05, 0.1, 0.1, 0.25, 0.25, 1]))

    return [Round(rng.uniform(0.3, 1.2), *next(victims), rng.uniform(0, 0.006), spell()) for _ in range(kills)]


def _dealt(deck: Sequence[T], rng: random.Random) -> Iterator[T]:
    """Shuffled and dealt to the end each time, so that even a short run has some of everything."""
    while True:
        yield from rng.sample(deck, len(deck))

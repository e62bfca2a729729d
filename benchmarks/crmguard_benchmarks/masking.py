"""How well masking does on typed notes, and how its time grows on hostile text. `make speed` runs it."""

import random
import time
from collections.abc import Callable, Iterator
from functools import partial

from crmguard_benchmarks.notes import outcomes, read_notes, scores
from crmguard_benchmarks.timing import Figure, report
from crmguard_server.config.keys import Keys
from crmguard_server.config.masking_rules import Rules
from crmguard_server.masking.masker import READ_CHARACTERS, READ_IN_PARTS, Masker

MOST_WRONG = {"phones and emails hidden": 5, "all values hidden": 10, "innocent values kept": 10}
"""Per cent."""
REPEATED = (
    "1", "1 ", "1.", "1,", "1,000", "1-", "(1)", "+1", "+1 ", "1:", "12:30 ", "2027-01-04 ", "123456 x ",
    "601 234 567 ", "601 234 567, ", "601 234 567 602 345 678 603 456 789, ", "+48 601 234 567 602 345 678, ",
    "+1 200 000 000 zł ", "10 20 30 40 50 60 70 80 90 11, ", "44051401359 x ", "a", "a.", "a@", "@", "a@b.",
    "a@b.c ", "a at ", " dot a", "a(at)",
    '"', "*", "aA1", "aA1-", "pw ", "pw:", "key-", "key=", "pin ", "login ", "password for ", "dob ", "nip ", "nip 1.",
    "iban a ", "home ", "home ul. ", "cvv ", "?a=", "&token", "://a:", "/s/", "DE89 ", "FR1234567890123456 ",
    "4111 1111 1111 1111 x ", "12345 ", "A 1, 12345 ", "00-950 A ", "1 A St A A A A A A A A a NY 12345 ", "A1 1AA ",
    "ul. a a a a 1 a, 00-950 ", "-----BEGIN PRIVATE KEY-----", "\u200b1", "\uff11", "ż", "\n1",
)  # fmt: skip


def hostile_texts() -> Iterator[tuple[str, str]]:
    for unit in REPEATED:
        yield repr(unit), unit * (READ_IN_PARTS // len(unit))
    yield "all shapes mixed", "".join(random.Random(1).choices(REPEATED, k=READ_IN_PARTS))[:READ_IN_PARTS]


def seconds(work: Callable[[], object], rounds: int) -> float:
    """The least processor time, which is the round that the machine disturbed least."""
    times = []
    for _ in range(rounds):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def figures(masker: Masker) -> Iterator[Figure]:
    notes = read_notes("held_out")
    for name, (right, total) in scores(outcomes(notes, masker.text)).items():
        yield Figure(f"{name}: {right} of {total}. Wrong", 100 - 100 * right / total, MOST_WRONG[name], "%")
    took = seconds(lambda: [masker.text(note.text) for note in notes], 20)
    print(f"Masking one of these notes takes {took / len(notes) * 1e6:.0f} µs.")
    short, long = {}, {}
    for name, text in hostile_texts():
        short[name] = seconds(partial(masker.part, text[:READ_CHARACTERS], 1), 3)
        long[name] = seconds(partial(masker.part, text, 1), 2)
    steepest, slowest = max(long, key=lambda name: long[name] / short[name]), max(long, key=long.__getitem__)
    yield Figure(f"ten times the hostile text, at worst ({steepest})", long[steepest] / short[steepest], 20, "×")
    yield Figure(f"20,000 hostile characters ({slowest})", short[slowest], 0.1, "s")
    yield Figure(f"200,000 hostile characters ({slowest})", long[slowest], 1, "s")


if __name__ == "__main__":
    report(figures(Masker(Keys("benchmark"), Rules())))

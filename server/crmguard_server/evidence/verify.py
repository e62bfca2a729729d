"""Checks a log against its own chain and against its signed checkpoints."""

from collections.abc import Callable
from dataclasses import dataclass

from crmguard_server.audit import checkpoints
from crmguard_server.config.home import PUBLIC_KEY
from crmguard_server.evidence.reader import Log
from crmguard_server.store.chain import GENESIS, link

STEP = 10_000


@dataclass(frozen=True)
class Verification:
    entries: int
    signed_through: int
    """Entries after this one could have been cut or rewritten without a trace."""
    public_key: str
    problem: str | None = None
    first_bad: int | None = None

    @property
    def sentence(self) -> str:
        if self.problem:
            return f"BROKEN. {self.problem}"
        unsigned = self.entries - self.signed_through
        tail = f" The last {unsigned:,} came after the latest checkpoint." if unsigned else ""
        return f"Intact: {self.entries:,} entries in one chain, signed through entry {self.signed_through:,}.{tail}"


def verify(log: Log, public_key: str | None = None, advance: Callable[[int], object] = lambda _: None) -> Verification:
    """Without `public_key`, the one beside the log is trusted."""
    key_file = log.path.with_name(PUBLIC_KEY)
    key = public_key or (key_file.read_text(errors="replace").strip() if key_file.exists() else "")
    # Read before the entries, so that on a live log no checkpoint can be ahead of them.
    signed: dict[int, set[str]] = {}
    forged = None
    for checkpoint in checkpoints.read(log.checkpoints):
        if checkpoint.is_signed_by(key):
            signed.setdefault(checkpoint.seq, set()).add(checkpoint.hash)
        elif forged is None:
            forged = checkpoint.seq
    last, previous, confirmed = 0, GENESIS, 0

    def broken(place: int, problem: str) -> Verification:
        return Verification(last, confirmed, key, problem, place)

    with log.snapshot():
        for seq, body, stored in log.chain():
            if seq > last + 1:
                return broken(last + 1, f"{_span(last + 1, seq - 1)} deleted.")
            previous = link(previous, seq, body)
            if seq <= last or stored != previous.encode():
                return broken(seq, f"Entry {seq:,} was edited, inserted or moved: it does not match its hash.")
            if seq in signed:
                if signed[seq] != {previous}:
                    return broken(confirmed + 1, f"The chain was rewritten in entries {confirmed + 1:,} to {seq:,}.")
                confirmed = seq
            last = seq
            if not seq % STEP:
                advance(STEP)
        head = log.head()
    if (end := max([head[0], *signed])) > last:
        return broken(last + 1, f"The tail was cut: {_span(last + 1, end).lower()} deleted.")
    if head != (last, previous):
        return broken(min(head[0] + 1, last), f"The log ends at entry {last:,}, but not as its servers left it.")
    if forged is not None:
        return broken(confirmed + 1, f"The checkpoint for entry {forged:,} is not signed with the key {key[:16]!r}.")
    if not signed:
        return broken(1, f"{log.checkpoints.name} is missing or empty, so the whole chain could have been rewritten.")
    return Verification(last, confirmed, key)


def _span(first: int, last: int) -> str:
    return f"Entry {first:,} was" if first == last else f"Entries {first:,} to {last:,} were"

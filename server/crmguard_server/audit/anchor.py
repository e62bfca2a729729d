"""A signed statement that a stretch of the chain has moved into an archive. Without one, a gap is a deletion."""

from typing import NamedTuple


class Anchor(NamedTuple):
    first: int
    last: int
    previous: str
    """The hash before the first entry."""
    hash: str
    """That of the last entry. The chain goes on from it."""
    log_id: str
    until: str
    """The time of the latest entry."""
    file: str
    """Where the archive was written. It may have been moved since."""
    signature: str = ""

    @property
    def signed_bytes(self) -> bytes:
        return "\n".join(map(str, ["crmguard anchor", *self[:-1]])).encode(errors="replace")

    @property
    def entries(self) -> str:
        return f"entries {self.first:,} to {self.last:,}"

"""Who is calling: the identity in a token whose signature and issuer have been verified."""

import time
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Caller:
    account: str
    """The flow's technical account. Empty if the token names none."""
    person: str
    scopes: frozenset[str]
    audiences: frozenset[str]
    expires_at: float
    token: str = field(repr=False)
    key_id: str | None = None
    """Names the key that signed the token."""

    @property
    def identity(self) -> tuple[str, str]:
        return self.account, self.person

    @property
    def expired(self) -> bool:
        return self.expires_at <= time.time()


NOBODY = Caller(account="", person="", scopes=frozenset(), audiences=frozenset(), expires_at=0, token="")
"""The caller until a token has been verified. Every guard on tokens refuses it."""

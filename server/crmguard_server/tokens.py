"""Who is calling: the identity in a token whose signature and issuer have been verified."""

import time
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Caller:
    account: str
    """The flow's technical account. Empty if the token names none that the settings know."""
    person: str
    scopes: frozenset[str]
    audiences: frozenset[str]
    """Without the ignored ones. Each of our services is named by its URL, whatever the provider calls it."""
    expires_at: float
    token: str = field(repr=False)
    key_id: str | None = None
    """Names the key that signed the token."""
    client: str = ""
    """The OAuth client that the token was issued to."""
    stated_account: str = ""
    """The value of `account_claim`, which the setting `flows` turns into `account`."""
    granted: frozenset[str] = frozenset()
    """The scopes under the provider's names, which the setting `scopes` turns into `scopes`."""

    @property
    def identity(self) -> tuple[str, str]:
        return self.account, self.person

    @property
    def expired(self) -> bool:
        return self.expires_at <= time.time()


NOBODY = Caller(account="", person="", scopes=frozenset(), audiences=frozenset(), expires_at=0, token="")
"""The caller until a token has been verified. Every guard on tokens refuses it."""

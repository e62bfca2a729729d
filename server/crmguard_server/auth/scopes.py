"""Translates between the provider's names for scopes and those that the tools declare."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from crmguard_server.config.identity import SCOPE_NAME, as_in_a_token
from crmguard_server.config.settings import Settings
from crmguard_server.tokens import Caller

ABOUT_THE_SIGN_IN = frozenset({"openid", "profile", "email", "address", "phone", "offline_access"})
"""OpenID Connect's own scopes, which reach no record."""


def granted_in(claims: Mapping[str, Any], settings: Settings) -> frozenset[str]:
    """The scopes in a token or a token reply, under the names by which the provider is asked for them."""
    stated = claims.get("scope") or claims.get("scp") or []
    names = stated.split() if isinstance(stated, str) else stated
    if not isinstance(names, list):
        return frozenset()
    in_full = {as_in_a_token(name): name for name in settings.scopes} | {name: name for name in settings.scopes}
    return frozenset(in_full.get(name, name) for name in map(str, names) if re.fullmatch(SCOPE_NAME, name))


def ours(granted: Iterable[str], settings: Settings) -> frozenset[str]:
    """Once the settings give a scope another name, the provider may mean anything by our name for it."""
    renamed = settings.scopes
    return frozenset(renamed.get(name, name) for name in granted if name in renamed or name not in renamed.values())


def theirs(scopes: Iterable[str], settings: Settings) -> list[str]:
    """What to ask the provider for. Of two names for one scope, that is the first in the settings."""
    names = {our_name: their_name for their_name, our_name in reversed(settings.scopes.items())}
    return [names.get(scope, scope) for scope in scopes]


def stepped_up(caller: Caller, needed: str, settings: Settings) -> str:
    """The `scope` of a challenge. It names the held scopes too, or some clients would trade them away."""
    return " ".join(sorted(caller.granted.union(theirs([needed], settings))))

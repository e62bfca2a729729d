"""Tells the operator of a token that only a change of the settings, or at the provider, would admit."""

import logging

from cachetools import TTLCache

logger = logging.getLogger(__name__)
_lately_told: TTLCache[str, bool] = TTLCache(maxsize=20, ttl=10)


def tell_operator(message: str) -> None:
    """In ten seconds each message is logged once, and at most twenty are."""
    if message not in _lately_told and len(_lately_told) < _lately_told.maxsize:
        _lately_told[message] = True
        logger.error("%s", message)

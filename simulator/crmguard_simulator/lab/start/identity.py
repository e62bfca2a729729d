"""Lesson 3: who the server is when it calls the CRM."""

import os

from crmguard_server.issuer import Issuer
from crmguard_server.refusal import Refusal  # noqa: F401  # you will need it
from crmguard_server.tokens import Caller

TOKEN_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"


async def crm_token(caller: Caller, issuer: Issuer, crm_url: str) -> str:
    """The bearer token for the CRM, for one call. `caller.token` is the token that the agent sent to this server.

    `await issuer.token(name=value, ...)` posts a form to the token endpoint, signed as this server. It returns
    `(access_token, seconds)`, or None if the issuer refuses.
    """
    return os.environ["CRM_ADMIN_KEY"]

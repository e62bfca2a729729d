"""The OAuth clients, and the most that each can ever get a token for."""

import hashlib
import hmac
import re
from dataclasses import dataclass, replace
from typing import Any

from authlib.oauth2.rfc6749 import ClientMixin

from crmguard_mockcrm.flows import FLOWS
from crmguard_mockcrm.issuer.redirects import CURSOR, LOOPBACK, loopback_without_port
from crmguard_mockcrm.visibility import SCOPES

TOKEN_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
SIGN_IN = ("authorization_code", "refresh_token")
READ_SCOPES = frozenset(scope for scope in SCOPES if scope.endswith(".read"))
DECIDE = frozenset({"desk.decide"})


@dataclass(frozen=True)
class Client(ClientMixin):
    id: str
    name: str
    grant_types: tuple[str, ...]
    resources: tuple[str, ...]
    """The services, by name, that its tokens may be addressed to."""
    scopes: frozenset[str]
    """What it may do for a person."""
    own_scopes: frozenset[str] = frozenset()
    """What a server may ask the CRM on its own credentials."""
    account: str | None = None
    serves: str | None = None
    """The service that this client is. It may exchange tokens that are addressed to that service."""
    redirect_uris: tuple[str, ...] = LOOPBACK
    public: bool = False
    secret_hash: str = ""
    rotates: bool = True
    """False for a credential that sits in a host's configuration file, where nothing could store its successor."""
    self_registered: bool = False
    is_host: bool = False
    """An MCP host that signs in through a browser, with an OAuth client that somebody else wrote."""
    deal_id: int | None = None
    """The deal to which all of its tokens are bound."""

    def get_client_id(self) -> str:
        return self.id

    def get_default_redirect_uri(self) -> None:
        return None

    def get_allowed_scope(self, scope: str | None) -> str:
        """The permitted part. A server's challenge names the scopes of every flow, and hosts add some of their own."""
        return " ".join(sorted(set((scope or "").split()) & (self.scopes | self.own_scopes)))

    def check_redirect_uri(self, redirect_uri: str) -> bool:
        """An exact match, except that a loopback address may name any port (RFC 8252, section 7.3)."""
        portless = loopback_without_port(redirect_uri)
        return any(
            redirect_uri == uri or (portless and portless == loopback_without_port(uri)) for uri in self.redirect_uris
        )

    def check_client_secret(self, client_secret: str) -> bool:
        return hmac.compare_digest(fingerprint(client_secret), self.secret_hash)

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return (method == "none") == self.public

    def check_response_type(self, response_type: str) -> bool:
        return response_type == "code" and "authorization_code" in self.grant_types

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type in self.grant_types


def for_flow(flow: str, client_id: str, **changes: Any) -> Client:
    client = Client(
        client_id, FLOWS[flow].title, SIGN_IN, ("read", "write"), frozenset(FLOWS[flow].scopes), account=flow
    )
    return replace(client, **changes)


def self_registered(client_id: str, name: str, redirect_uris: list[str]) -> Client:
    client = for_flow("summary", client_id, name=name, redirect_uris=tuple(redirect_uris))
    return replace(client, self_registered=True, is_host=True)


def host_for_one_deal(client_id: str) -> Client | None:
    """`FLOW-host-deal-ID`. Few hosts can send the parameter `deal_id`, but each can be given a client id."""
    found = re.fullmatch(r"([a-z]+-host)-deal-([1-9][0-9]{0,17})", client_id)
    if found is None or found[1] not in CLIENTS:
        return None
    return replace(CLIENTS[found[1]], id=client_id, deal_id=int(found[2]))


def fingerprint(secret: str) -> str:
    """How secrets, codes and refresh tokens are stored. They are long and random, so a plain hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


CLIENTS = {
    client.id: client
    for client in [
        *(for_flow(flow, flow, grant_types=(*SIGN_IN, "client_credentials")) for flow in FLOWS),
        *(
            for_flow(flow, f"{flow}-host", public=True, is_host=True, redirect_uris=(*LOOPBACK, CURSOR))
            for flow in FLOWS
        ),
        *(for_flow(flow, f"{flow}-stdio", public=True, rotates=False) for flow in FLOWS),
        Client("read-server", "MCP read server", (TOKEN_EXCHANGE,), ("crm",), READ_SCOPES, serves="read"),
        Client(
            "write-server",
            "MCP write server",
            (TOKEN_EXCHANGE, "client_credentials"),
            resources=("crm",),
            scopes=SCOPES,
            own_scopes=frozenset({"crm.keys.check", "crm.approvals.check"}),
            serves="write",
        ),
        Client(
            "desk-server",
            "Approval desk",
            ("client_credentials",),
            resources=("crm",),
            scopes=frozenset(),
            own_scopes=frozenset({"crm.approvals.check"}),
        ),
        Client("desk", "Approval desk", ("authorization_code",), ("desk",), DECIDE, public=True),
        Client("crm-cli", "CRM command line", SIGN_IN, ("crm",), SCOPES, public=True),
    ]
}

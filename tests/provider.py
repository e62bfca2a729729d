"""A stand-in identity provider that signs whatever a test asks for, and a CRM in memory that takes any person."""

import secrets
import time
from contextlib import contextmanager
from functools import cache
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

import crmguard_server as guard
from tests.go_between import go_between
from tests.support import http

INTEGRATION = "tests.provider:IN_MEMORY"
CRM = "https://crm.example"


@cache
def key_pair():
    key = rsa.generate_private_key(65537, 2048)
    return RSAAlgorithm.to_jwk(key, as_dict=True), RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)


class Provider:
    def __init__(self, origin, path):
        self.origin, self.url = origin, origin + path
        self.metadata_path = f"{path.rstrip('/')}/.well-known/openid-configuration"
        self.metadata = {"issuer": self.url, "jwks_uri": f"{origin}/keys", "token_endpoint": f"{origin}/token"}
        self.metadata["authorization_endpoint"] = f"{origin}/authorize"
        self.keys = [key_pair()[1] | {"kid": "first", "use": "sig"}]
        self.reply = lambda form: (400, {"error": "unsupported_grant_type"})
        self.forms = []

    def answer(self, request):
        if request.url.path == self.metadata_path:
            return httpx2.Response(200, json=self.metadata)
        if request.url.path == "/keys":
            return httpx2.Response(200, json={"keys": self.keys})
        if request.url.path == "/token":
            form = dict(parse_qsl(request.content.decode()))
            self.forms.append(form | {name: request.headers[name] for name in {"authorization"} & set(request.headers)})
            status, body = self.reply(form)
            return httpx2.Response(status, json=body)
        return httpx2.Response(404, html="<h1>Not found</h1>")

    def sign(self, claims, algorithm="RS256", **header):
        claims = {"iss": self.url, "exp": int(time.time()) + 600, "jti": secrets.token_hex(4)} | claims
        present = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(present, jwt.PyJWK(key_pair()[0], algorithm), algorithm, {"kid": "first"} | header)

    def sign_in_at(self, desk, token, **redirect):
        """As a browser would. Returns what the desk asked the provider for, and the desk's last page."""
        self.reply = lambda form: (200, {"access_token": token, "token_type": "Bearer"})
        with httpx2.Client(trust_env=False, timeout=http.timeout) as browser:
            asked = dict(parse_qsl(urlsplit(browser.get(desk).headers["location"]).query))
            answer = urlencode({"code": "a code", "state": asked["state"]} | redirect)
            page = browser.get(f"{desk}/callback?{answer}")
            return asked, browser.get(desk) if page.status_code == 303 else page


@contextmanager
def providing(path=""):
    with go_between("http://127.0.0.1", lambda request, forward: provider.answer(request)) as origin:
        provider = Provider(origin, path)
        yield provider


class InMemory(guard.Connector):
    record_types = ("ticket",)
    capabilities = guard.Capabilities(
        visibility=True, conditional_writes=True, idempotency_keys=True, approval_rule=True
    )

    async def get(self, record_type, record_id):
        return guard.Record("ticket", record_id, 1, {"owner": "nobody"}, None)

    async def write(self, operation, key):
        return guard.Written(guard.Record("ticket", 1, 2, {}, None))

    async def applied(self, key):
        return None

    async def sight(self, person):
        return guard.Sight(everybody=True)

    async def may_approve(self, person, questions):
        return [True] * len(questions)


class Owner(guard.Arguments):
    owner: guard.Login


class Handover(guard.Reasoned):
    owner: guard.Login


class Ticket(guard.Output):
    owner: guard.Person


READING = {"version": 1, "flows": ["summary"], "scope": "crm.deals.read", "undo": guard.NOTHING_TO_UNDO}


@guard.tool("Get a ticket", output=Ticket, **READING)
async def ticket_of(call: guard.Call, arguments: Owner) -> guard.Record:
    """A ticket of this owner's."""
    return guard.Record("ticket", 1, 1, {"owner": call.login(arguments.owner)}, None)


@guard.tool("Get a ticket by exchange", output=Ticket, **READING)
async def ticket_by_exchange(call: guard.Call, arguments: guard.Arguments) -> guard.Record:
    """A ticket, for which the caller's token is exchanged."""
    await call.crm.credentials.for_caller(call.caller)
    return await call.crm.get("ticket", 1)


FOR_GOOD = guard.Undo("It cannot be taken back.", "handover")


@guard.tool("Hand over", version=1, flows=["pipeline"], scope="crm.deals.write", undo=FOR_GOOD, output=Ticket)
async def ticket_hand_over(call: guard.Call, arguments: Handover) -> guard.Operation:
    """Give the ticket to somebody else."""
    return guard.Operation.edit(await call.crm.get("ticket", 1), "Hand over", "update", {"owner": arguments.owner}, {})


IN_MEMORY = guard.Integration(InMemory, [ticket_of, ticket_by_exchange, ticket_hand_over])

"""Every place that takes a token, against every way of faking one. Each fake differs from a good token in one thing."""

import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from jwt.algorithms import HMACAlgorithm
from jwt.utils import base64url_encode

from crmguard_mockcrm.key_set import as_jwk
from tests.mcp_client import Mcp
from tests.support import DEAL, bearer, http

SIGN_INS = {
    "read": ("summary", "rep", "read"),
    "write": ("pipeline", "rep", "write"),
    "desk": (None, "rep", "desk"),
    "crm": (None, "rep", "crm"),
    "exchange": ("summary", "rep", "read"),
}


class Forger:
    def __init__(self, company, place):
        self.real, self.home, self.urls = company.token(*SIGN_INS[place]), company.home, company.urls
        self.claims = jwt.decode(self.real, options={"verify_signature": False})
        self.header = {"kid": jwt.get_unverified_header(self.real)["kid"]}
        self.other_audience = self.urls["read" if place == "write" else "write"]

    def signed(self, key=None, **changed):
        claims = {name: value for name, value in (self.claims | changed).items() if value is not None}
        key = key or load_pem_private_key(self.home.secrets("issuer")["private_key"].encode(), None)
        return jwt.encode(claims, as_jwk(key), "ES256", self.header)

    def edited(self):
        header, _, signature = self.real.split(".")
        return f"{header}.{segment(self.claims | {'sub': 'admin'})}.{signature}"

    def with_header(self, **changed):
        return f"{segment(self.header | {'alg': 'ES256'} | changed)}.{self.real.partition('.')[2]}"

    def with_the_public_key_as_secret(self):
        """Put together by hand, because PyJWT refuses to make one."""
        signed = f"{segment(self.header | {'alg': 'HS256'})}.{segment(self.claims)}"
        secret = self.home.secrets("crm")["issuer_public_key"].encode()
        return (
            f"{signed}.{base64url_encode(HMACAlgorithm(HMACAlgorithm.SHA256).sign(signed.encode(), secret)).decode()}"
        )


def segment(content):
    return base64url_encode(json.dumps(content).encode()).decode()


FAKES = {
    "another key": lambda forger: forger.signed(ec.generate_private_key(ec.SECP256R1())),
    "edited claims": Forger.edited,
    "unsigned": lambda forger: f"{segment(forger.header | {'alg': 'none'})}.{segment(forger.claims)}.",
    "swapped algorithm": Forger.with_the_public_key_as_secret,
    "wrong issuer": lambda forger: forger.signed(iss="https://issuer.example"),
    "wrong audience": lambda forger: forger.signed(aud=forger.other_audience),
    "expired": lambda forger: forger.signed(exp=int(time.time()) - 1),
    "endless": lambda forger: forger.signed(exp=None),
    "for nobody": lambda forger: forger.signed(sub=None),
    "key id that is no text": lambda forger: forger.with_header(kid=[]),
    "header that is no Unicode": lambda forger: forger.with_header(crit=["\ud800"]),
}
REFUSALS = {(401, "invalid_token"), (400, "invalid_request"), (403, "no_person")}


def present(company, place, token):
    """The servers are asked for what needs no CRM, so that a check further on cannot stand in for theirs."""
    if place == "exchange":
        return company.exchange("read-server", token)
    if place == "crm":
        return company.crm("GET", f"/deals/{DEAL}", token=token)
    if place == "desk":
        return http.get(f"{company.urls['desk']}/api/proposals", headers=bearer(token))
    return Mcp(company.urls[place], token).send("tools/list").response


@pytest.mark.parametrize("fake", FAKES)
@pytest.mark.parametrize("place", SIGN_INS)
def test_a_fake_token_is_refused(company, place, fake):
    forger = Forger(company, place)
    assert present(company, place, forger.signed()).status_code == 200
    response = present(company, place, FAKES[fake](forger))
    assert (response.status_code, response.json().get("error")) in REFUSALS


@pytest.mark.parametrize("changed", [{"account": "pipeline"}, {"scope": "crm.deals.read"}])
def test_the_desk_takes_only_a_persons_own_token_for_deciding(company, changed):
    assert present(company, "desk", Forger(company, "desk").signed(**changed)).status_code == 401

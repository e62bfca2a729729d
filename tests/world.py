"""A site that trusts the stand-in identity provider, and tokens for it."""

from tests.mcp_client import Mcp
from tests.provider import CRM, INTEGRATION


class World:
    def __init__(self, provider, new_site):
        self.provider, self._new_site = provider, new_site

    def start(self, **settings):
        usual = {"issuer_url": self.provider.url, "integration": INTEGRATION, "crm_resource": CRM}
        self.site = self._new_site(**usual | settings)
        self.settings = self.site.settings
        return self

    def agent(self, algorithm="RS256", header=None, **changed):
        claims = {"aud": self.settings.audience_of("read"), "sub": "anna", "client_id": "host", "account": "summary"}
        token = self.provider.sign(claims | {"scope": "crm.deals.read"} | changed, algorithm, **header or {})
        return Mcp(self.site.url("read"), token)

    def approver(self, **changed):
        claims = {"aud": self.settings.desk_url, "sub": "anna", "client_id": self.settings.desk_client_id}
        return self.provider.sign(claims | {"scope": "desk.decide"} | changed)

    def exchanges_for(self, reply=None, **changed):
        token = self.provider.sign({"aud": CRM, "sub": "anna", "scope": "crm.deals.read"} | changed)
        self.provider.reply = lambda form: (200, {"access_token": token} | (reply or {}))


def listing(agent):
    return agent.send("tools/list").response

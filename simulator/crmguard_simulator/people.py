"""A member of the cast at the CRM's own API or at the desk's, with no agent in between."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

import httpx2

from crmguard_agent.sign_in import confined_to, fetch_tokens
from crmguard_server.config.home import Home, SetupError
from crmguard_server.masking.plain_text import plain
from crmguard_simulator.logins import personal_login


class TurnedAway(SetupError):
    """The service answered, and refused."""


@dataclass(frozen=True)
class Person:
    url: str
    token: str = field(repr=False)

    @classmethod
    async def sign_in(cls, home: Home, urls: dict[str, str], service: str, login: str) -> Self:
        tokens = await fetch_tokens(personal_login(home, urls["issuer"], service, login), urls[service])
        return cls(urls[service], tokens["access_token"])

    async def ask(self, method: str, path: str, body: object = None, headers: dict[str, str] | None = None) -> Any:
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        try:
            async with httpx2.AsyncClient(**confined_to([self.url])) as http:
                answer = await http.request(method, self.url + path, json=body or None, headers=headers)
        except httpx2.TransportError:
            raise SetupError(f"Nothing answers at {self.url}. Start the stack with `crmguard up`.") from None
        if answer.is_client_error:
            raise TurnedAway(plain(answer.json()["detail"]))
        if not answer.is_success:
            raise SetupError(f"{self.url} failed with HTTP {answer.status_code}: {plain(answer.text[:300])}")
        return answer.json()

    async def proposal(self, proposal_id: str) -> Any:
        if not re.fullmatch(r"[\w-]{1,100}", proposal_id, re.ASCII):
            raise SetupError(f"{proposal_id!a} is not a proposal's id. `crmguard approvals list` shows them.")
        return await self.ask("GET", f"/api/proposals/{proposal_id}")

    async def decide(self, shown: dict[str, Any], decision: str, comment: str = "") -> Any:
        body = {"decision": decision, "digest": shown["digest"], "comment": comment}
        return await self.ask("POST", f"/api/proposals/{shown['proposal_id']}/decision", body)

    async def withdraw(self, shown: dict[str, Any]) -> Any:
        return await self.ask("POST", f"/api/proposals/{shown['proposal_id']}/withdrawal")

    async def history(self, side: str) -> list[dict[str, Any]]:
        """Every page of it."""
        page = await self.ask("GET", f"/api/history/{side}")
        items: list[dict[str, Any]] = page["items"]
        while page["next"]:
            page = await self.ask("GET", f"/api/history/{side}?before={page['next']}")
            items += page["items"]
        return items

"""Signs in as a member of the cast. Only the simulator reads their passwords; the server package never does."""

from dataclasses import replace

import httpx2

from crmguard_agent.sign_in import Login, confined_to, fetch_tokens
from crmguard_server.config.home import Home, SetupError
from crmguard_simulator.company import Company

PERSONAL_CLIENTS = {"crm": "crm-cli", "desk": "desk"}


def running_urls(home: Home) -> dict[str, str]:
    urls = home.stack_urls()
    if not urls:
        raise SetupError(f"No stack is up in {home.path}. Start one with `crmguard up`, or pass its --home.")
    return urls


def flow_login(home: Home, issuer: str, flow: str, person: str) -> Login:
    secrets = home.secrets("agent")
    if flow not in secrets:
        raise SetupError(f"There is no flow {flow!r}. Choose one of: {', '.join(secrets)}.")
    return Login(issuer, flow, secrets[flow], person, Company(home).password(person))


def personal_login(home: Home, issuer: str, service: str, person: str) -> Login:
    """For a person who uses the CRM or the desk directly, with no flow in between."""
    return Login(issuer, PERSONAL_CLIENTS[service], None, person, Company(home).password(person))


async def stdio_credential(
    home: Home, urls: dict[str, str], flow: str, person: str, server: str, deal_id: int | None = None
) -> str:
    return await credential_for(flow_login(home, urls["issuer"], flow, person), urls[server], deal_id)


async def credential_for(login: Login, server_url: str, deal_id: int | None = None) -> str:
    """A refresh token that does not rotate, for the login's flow and person at one server."""
    login = replace(login, client_id=f"{login.client_id}-stdio", client_secret=None)
    tokens = await fetch_tokens(login, server_url, deal_id=deal_id)
    return f"{login.client_id}:{tokens['refresh_token']}"


async def revoke_credential(issuer: str, credential: str) -> None:
    client_id, _, token = credential.strip().encode(errors="replace").decode().partition(":")
    try:
        async with httpx2.AsyncClient(**confined_to([issuer])) as http:
            answer = await http.post(f"{issuer}/revoke", data={"client_id": client_id, "token": token})
    except httpx2.TransportError:
        raise SetupError(f"Nothing answers at {issuer}. Start the stack with `crmguard up`.") from None
    if not (token and answer.is_success):
        raise SetupError(
            "That is not a credential. Pass the whole value of CRMGUARD_CREDENTIAL from the configuration."
        )

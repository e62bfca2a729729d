"""Signs in as a member of the cast. Only the simulator reads their passwords; the server package never does."""

from crmguard_agent.sign_in import Login
from crmguard_server.home import Home, SetupError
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

"""Where a service listens. Prevents tokens from crossing a network in the clear, and requests under any name."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from crmguard_server.config.home import SetupError
from crmguard_server.config.settings import Settings


def checked_host(host: str, service: str, settings: Settings) -> str:
    try:
        address = ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise SetupError(f"--host takes an IP address of this machine, and {host!r} is not one.") from None
    if not address.is_loopback:
        if not settings.url_of(service).startswith("https://"):
            raise SetupError(f"To listen on {host}, set {service}_url to the https:// address of a proxy in front.")
        for setting in ("allowed_hosts", "allowed_origins"):
            names = getattr(settings, setting)
            if not names or any("*" in name or not name.strip() for name in names):
                raise SetupError(f"To listen on {host}, name each of the {setting} in that setting, without any *.")
    return str(address)


def usual_port(service: str, settings: Settings) -> int:
    """An https URL is a proxy's, and so is its port. Behind one, a service keeps the port that it has by default."""
    url = urlsplit(settings.url_of(service))
    if url.scheme == "https":
        url = urlsplit(Settings.model_fields[f"{service}_url"].default)
    return url.port or 80

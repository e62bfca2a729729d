"""Sets up and starts Tryton, oidc-provider, the two guarded servers and the desk, all in one folder."""

import json
import secrets
import shlex
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from examples.tryton.install import DATABASE, EMPTY_DATABASE, HERE, INSTALLED, TRYTON_PROGRAMS, run, tryton_settings
from examples.tryton.programs import Programs, free_addresses

CRMGUARD = Path(sysconfig.get_path("scripts")) / "crmguard"
ANN, BEN, MIA = "ann@example.com", "ben@example.com", "mia@example.com"
SUMMARY_CLIENT, PIPELINE_CLIENT, DESK_CLIENT = "summary-agent", "pipeline-agent", "approval-desk"
SCOPES = {"read": "opportunities.read", "write": "opportunities.write", "desk": "desk.decide"}
REDIRECT_URI = "http://127.0.0.1/callback"
"""The provider allows a native client any port with this address."""

SETTINGS = """
# The example's own settings.
integration = "examples.tryton.tools:TRYTON"
crm_url = "{tryton}"
issuer_url = "{issuer}"
read_url = "{read}"
write_url = "{write}"
desk_url = "{desk}"
account_claim = "client_id"
flows = {{ summary-agent = "summary", pipeline-agent = "pipeline" }}
desk_client_id = "approval-desk"
on_duty = {{ close = ["mia@example.com"] }}
"""


@dataclass(frozen=True)
class Stack:
    folder: Path
    urls: dict[str, str]

    @classmethod
    def running_in(cls, folder: Path) -> Self:
        return cls(folder, json.loads((folder / "urls.json").read_bytes()))

    @property
    def variables(self) -> dict[str, str]:
        """What a `crmguard` command needs for this stack."""
        return {
            "CRMGUARD_HOME": str(self.folder / "home"),
            "TRYTON_KEYS": str(self.folder / "keys.json"),
            "PYTHONPATH": str(HERE.parent.parent),
        }

    @property
    def desk_secrets(self) -> Path:
        return self.folder / "home" / "secrets" / "desk.json"

    def password(self, person: str) -> str:
        return str(json.loads((self.folder / "passwords.json").read_bytes())[person])


@contextmanager
def started(folder: Path) -> Iterator[tuple[Stack, Programs]]:
    """The folder must be new. Only its owner can open it, since it holds keys and passwords."""
    folder.mkdir(mode=0o700, parents=True)
    tryton, issuer, read, write, desk = free_addresses(5)
    urls = {"tryton": f"{tryton}/{DATABASE}", "issuer": issuer, "read": f"{read}/mcp", "write": f"{write}/mcp"}
    stack = Stack(folder, urls | {"desk": desk})
    desk_secret = secrets.token_urlsafe(32)
    with closing(Programs(folder)) as programs:
        _start_provider(stack, programs, desk_secret)
        _start_tryton(stack, programs)
        _start_crmguard(stack, programs, desk_secret)
        for url in stack.urls.values():
            programs.wait_for(url)
        exports = [f"export {name}={shlex.quote(value)}\n" for name, value in stack.variables.items()]
        (folder / "env.sh").write_text("".join(exports))
        _write_json(folder / "urls.json", stack.urls)
        try:
            yield stack, programs
        finally:
            (folder / "urls.json").unlink()


def _start_provider(stack: Stack, programs: Programs, desk_secret: str) -> None:
    passwords = {person: secrets.token_urlsafe(12) for person in (ANN, BEN, MIA)}
    _write_json(stack.folder / "passwords.json", passwords)
    agent = {
        "application_type": "native",
        "token_endpoint_auth_method": "none",
        "grant_types": ["authorization_code", "refresh_token"],
        "redirect_uris": [REDIRECT_URI, "http://localhost/callback"],
    }
    desk = {"client_secret": desk_secret, "redirect_uris": [f"{stack.urls['desk']}/callback"]}
    settings = {
        "installed": str(INSTALLED),
        "issuer": stack.urls["issuer"],
        "passwords": passwords,
        "clients": [
            {"client_id": SUMMARY_CLIENT, **agent},
            {"client_id": PIPELINE_CLIENT, **agent},
            {"client_id": DESK_CLIENT, **desk},
        ],
        "resources": {
            stack.urls["read"]: {"scope": SCOPES["read"], "clients": [SUMMARY_CLIENT, PIPELINE_CLIENT]},
            stack.urls["write"]: {"scope": SCOPES["write"], "clients": [PIPELINE_CLIENT]},
            stack.urls["desk"]: {"scope": SCOPES["desk"], "clients": [DESK_CLIENT]},
        },
    }
    _write_json(stack.folder / "provider.json", settings)
    programs.start("provider", ["node", HERE / "provider.mjs", stack.folder / "provider.json"], {})


def _start_tryton(stack: Stack, programs: Programs) -> None:
    shutil.copy(EMPTY_DATABASE, stack.folder)
    variables = tryton_settings(stack.folder) | {"TRYTOND_WEB__LISTEN": urlsplit(stack.urls["tryton"]).netloc}
    keys = json.loads(run(TRYTON_PROGRAMS / "python", "-I", HERE / "seed.py", DATABASE, variables=variables))
    _write_json(stack.folder / "admin-key.json", {"admin": keys.pop("admin")})  # crmguard never gets this one
    _write_json(stack.folder / "keys.json", keys)
    programs.start("tryton", [TRYTON_PROGRAMS / "trytond", "--database", DATABASE], variables)


def _start_crmguard(stack: Stack, programs: Programs, desk_secret: str) -> None:
    """Only the desk needs an OAuth client. The servers exchange no tokens, since Tryton takes keys."""
    run(CRMGUARD, "init", variables=stack.variables)
    with (stack.folder / "home" / "crmguard.toml").open("a", encoding="utf-8") as settings:
        settings.write(SETTINGS.format(**stack.urls))
    made = json.loads(stack.desk_secrets.read_bytes())
    _write_json(stack.desk_secrets, made | {"client_id": DESK_CLIENT, "client_secret": desk_secret})
    for service in ("read", "write", "desk"):
        programs.start(service, [CRMGUARD, "serve", service], stack.variables)


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")

"""Gives a home its settings and its keys, and never replaces either."""

import secrets
from pathlib import Path

from cryptography.fernet import Fernet
from filelock import FileLock

from crmguard_server.audit.signatures import new_private_key
from crmguard_server.config.home import SERVERS, Home, make_private, read_json, write_json, write_private
from crmguard_server.config.settings import commented_defaults


def provision(home: Home) -> list[Path]:
    """Makes the files that are missing, and returns them. Each server's client id and secret are left empty."""
    make_private(home.path)
    make_private(home.secrets_file("read").parent)
    made = []
    with FileLock(home.path / "keys.lock"):
        keys = _shared_keys(home)
        if not home.settings.exists():
            write_private(home.settings, commented_defaults())
            made.append(home.settings)
        for server in SERVERS:
            if not home.secrets_file(server).exists():
                content = {"client_id": "", "client_secret": ""} | keys
                if server == "read":
                    del content["sealing_key"]  # it opens proposals, which the read server has no reason to see
                write_json(home.secrets_file(server), content)
                made.append(home.secrets_file(server))
    return made


def _shared_keys(home: Home) -> dict[str, str]:
    """Those that the home has are kept. New ones could not check its log's digests, or read its proposals."""
    keys = {
        "digest_key": secrets.token_urlsafe(32),
        "sealing_key": Fernet.generate_key().decode(),
        "checkpoint_key": new_private_key(),
    }
    for server in SERVERS:
        if home.secrets_file(server).exists():
            keys |= {name: key for name, key in read_json(home.secrets_file(server)).items() if name in keys}
    return keys

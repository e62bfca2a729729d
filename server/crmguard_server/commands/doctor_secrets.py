"""`doctor` checks each service's file of secrets, and shows nothing that is in one."""

import os
from collections.abc import Callable, Sequence

from cryptography.fernet import Fernet

from crmguard_server.audit.signatures import public_key_of
from crmguard_server.commands.doctor_findings import Finding, fault_from
from crmguard_server.config.home import Home, SetupError
from crmguard_server.runtime.services import SHARED_KEYS

Secrets = dict[str, dict[str, str]]
"""By service."""
READERS: dict[str, Callable[[str], object]] = {"sealing_key": Fernet, "checkpoint_key": public_key_of}


def check(home: Home, services: Sequence[str]) -> tuple[Secrets, list[Finding]]:
    """Also returns the secrets that are fit for use."""
    usable: Secrets = {}
    findings = []
    for service in services:
        path = home.secrets_file(service)
        try:
            held = home.secrets(service)
        except SetupError as error:
            findings.append(fault_from("secrets", error))
            continue
        except OSError as error:
            findings.append(Finding("fault", "secrets", f"Cannot read {path}: {error.strerror}.", "Check its owner."))
            continue
        needed = list(SHARED_KEYS)
        if service == "read":
            needed.remove("sealing_key")
        if wrong := [name for name in needed if not _is_valid(name, held.get(name))]:
            fix = "Copy the key from another service's file."
            findings.append(Finding("fault", "secrets", f"{path} has no valid {', '.join(wrong)}.", fix))
            continue
        usable[service] = held
        if not (held.get("client_id") and held.get("client_secret")):
            fix = "Fill in client_id and client_secret if the connector uses self.credentials."
            findings.append(Finding("note", "secrets", f"{path} names no client at the provider.", fix))
        if os.name == "posix" and all(each.stat().st_mode & 0o005 for each in (path, path.parent, home.path)):
            findings.append(Finding("fault", "secrets", f"Every user may read {path}.", f"Run: chmod o= {path}"))
    findings += _disagreements(usable)
    return usable, findings or [Finding("ok", "secrets", f"Those of {', '.join(services)} are complete.")]


def _is_valid(name: str, value: object) -> bool:
    if not (isinstance(value, str) and value):
        return False
    try:
        READERS.get(name, str)(value)
    except ValueError:
        return False
    return True


def _disagreements(secrets: Secrets) -> list[Finding]:
    return [
        Finding("fault", "secrets", f"The services' files differ in {name}.", "Give all the one that began the log.")
        for name in SHARED_KEYS
        if len({str(held[name]) for held in secrets.values() if name in held}) > 1
    ]

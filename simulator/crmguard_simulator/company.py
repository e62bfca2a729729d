"""The mock company's side of a home: its data, its keys, and the passwords of the cast."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from crmguard_mockcrm.seeding.recipe import CAST, Recipe
from crmguard_server.config.home import Home, SetupError, make_private, read_json, write_json
from crmguard_server.runtime.stopping import uninterrupted

SERVER_CLIENTS = {"read": "read-server", "write": "write-server", "desk": "desk-server"}


@dataclass(frozen=True)
class Company:
    home: Home

    @property
    def crm_database(self) -> Path:
        return self.home.path / "crm" / "crm.db"

    @property
    def issuer_database(self) -> Path:
        return self.home.path / "crm" / "issuer.db"

    @property
    def replacement_file(self) -> Path:
        """It exists while new data is complete, but the switch to it is not."""
        return self.home.path / "crm" / "replacement.json"

    @property
    def passwords_file(self) -> Path:
        return self.home.path / "passwords.json"

    def password(self, person: str) -> str:
        passwords = read_json(self.passwords_file)
        if person not in passwords:
            raise SetupError(f"{person!r} is not in the cast. Choose one of: {', '.join(passwords)}.")
        return str(passwords[person])

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """One stack, or one seeding, at a time. The system releases the lock if its holder is killed."""
        make_private(self.home.path)
        try:
            lock = FileLock(self.home.path / "stack.lock", thread_local=False).acquire(timeout=0)
        except Timeout:
            raise SetupError(f"A stack is running in {self.home.path}. Stop it, or pass another --home.") from None
        with lock:
            yield

    def seed(
        self, recipe: Recipe, advance: Callable[[int], object] = lambda deals: None, database_url: str = ""
    ) -> dict[str, int]:
        """Replace the CRM's data. Settings, secrets and the audit log are made if missing, and otherwise kept."""
        with uninterrupted():
            from crmguard_mockcrm.seeding import seeder
            from crmguard_server.audit.reseeding import require_own_state

            require_own_state(self.home, database_url)
            self.provision()
        self.finish_seeding(database_url)
        counts = seeder.prepare(self.crm_database, recipe, advance)
        with uninterrupted():
            write_json(self.replacement_file, {"id": secrets.token_hex(8)})  # until here, the old data is untouched
            self.finish_seeding(database_url)
        return counts

    def finish_seeding(self, database_url: str) -> None:
        """Switches to new data that is waiting, if any is.

        The steps span several files, so each is safe to repeat. After a kill they are repeated before a CRM can start.
        """
        if not self.replacement_file.exists():
            return
        with uninterrupted():
            from crmguard_mockcrm.issuer.provisioning import end_sign_ins
            from crmguard_mockcrm.seeding import seeder
            from crmguard_server.audit.reseeding import record_replacement, require_own_state

            require_own_state(self.home, database_url)
            record_replacement(self.home, database_url, read_json(self.replacement_file)["id"])
            # The new data enables everybody, so whatever was issued under the old must end.
            end_sign_ins(self.issuer_database)
            self.rotate_key(withdraw=True)
            seeder.install(self.crm_database)
            self.replacement_file.unlink()

    def provision(self) -> None:
        if self.passwords_file.exists():
            return
        from crmguard_mockcrm.flows import FLOWS
        from crmguard_mockcrm.issuer import provisioning as issuer
        from crmguard_mockcrm.issuer.tokens import new_key_pair
        from crmguard_server.runtime import provisioning as servers

        home = self.home
        self._refuse_real_clients()
        servers.provision(home)
        make_private(self.crm_database.parent)
        passwords, client_secrets = issuer.provision(self.issuer_database, CAST)
        signing = new_key_pair()
        files = {
            "issuer": {"private_key": signing.private_pem},
            "crm": {"issuer_public_key": signing.public_pem},
            "agent": {flow: client_secrets[flow] for flow in FLOWS},
        }
        for service, client in SERVER_CLIENTS.items():
            keys = read_json(home.secrets_file(service))
            files[service] = keys | {"client_id": client, "client_secret": client_secrets[client]}
        for service, content in files.items():
            write_json(home.secrets_file(service), content)
        write_json(self.passwords_file, passwords)  # last: its presence says that the rest is complete

    def _refuse_real_clients(self) -> None:
        """The mock's client secrets would replace those that somebody filled in after `crmguard init`."""
        if self.home.secrets_file("issuer").exists():
            return
        for service in SERVER_CLIENTS:
            path = self.home.secrets_file(service)
            if path.exists() and read_json(path).get("client_secret"):
                raise SetupError(
                    f"{path} has a client secret that the mock would replace. Use `crmguard serve` with this home, "
                    "or give the mock another --home."
                )

    def rotate_key(self, *, withdraw: bool) -> str:
        """Returns the new key's id. Cut short at any step, it leaves the key that signs among those that verify."""
        from crmguard_mockcrm.issuer.tokens import new_key_pair

        home, new = self.home, new_key_pair()
        private, public = home.secrets("issuer"), home.secrets_file("crm")
        with FileLock(home.path / "keys.lock"):
            earlier = public_keys(home.secrets("crm"))
            write_json(public, {"issuer_public_key": new.public_pem, "earlier_keys": earlier})
            write_json(home.secrets_file("issuer"), private | {"private_key": new.private_pem})
            now = time.time()
            retired = {} if withdraw else {pem: at or now for pem, at in earlier.items()}
            write_json(public, {"issuer_public_key": new.public_pem, "earlier_keys": retired})
        return new.id

    def follow_secrets(self, service: str) -> Callable[[], dict[str, Any]]:
        """A reader for a service that is running. While the file is unreadable, it gives what it last read."""
        path, content = self.home.secrets_file(service), self.home.secrets(service)
        seen: object = None

        def read() -> dict[str, Any]:
            nonlocal content, seen
            with suppress(OSError, SetupError):
                status = path.stat()
                if (stamp := (status.st_ino, status.st_mtime_ns, status.st_size)) != seen:
                    content, seen = read_json(path), stamp
            return content

        return read


def public_keys(crm_secrets: dict[str, Any]) -> dict[str, float | None]:
    """The issuer's, newest first, each with the time at which it stopped signing."""
    return {crm_secrets["issuer_public_key"]: None, **crm_secrets.get("earlier_keys", {})}

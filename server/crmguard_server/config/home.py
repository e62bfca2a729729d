"""A home: the private folder with one stack's settings, secrets and audit log."""

import json
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

FORMAT = 1
PREFIX = "CRMGUARD_"
CHECKPOINTS, PUBLIC_KEY = "audit-checkpoints.jsonl", "audit-key.pub"
SERVERS = ("read", "write", "desk")
SERVICES = ("crm", "issuer", *SERVERS)


class SetupError(click.ClickException):
    """A mistake that the user can mend. The message is one line, with the cause and the fix."""


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def settings(self) -> Path:
        return self.path / "crmguard.toml"

    @property
    def state(self) -> Path:
        """The audit log, and what must commit together with it."""
        return self.path / "audit.db"

    @property
    def stack(self) -> Path:
        return self.path / "stack.json"

    @property
    def runs(self) -> Path:
        """Scenarios run in homes of their own, below this folder."""
        return self.path / "runs"

    @property
    def database_url(self) -> str:
        """The one setting that readers of the log need. They do not wait for the library that checks the others."""
        return _database_url(os.environ.get(f"{PREFIX}DATABASE_URL", "")) or self.written_database_url

    @property
    def written_database_url(self) -> str:
        return _database_url(self.written_settings().get("database_url", ""))

    def written_settings(self) -> dict[str, Any]:
        path = self.settings
        try:
            return tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except FileNotFoundError:
            return {}
        except UnicodeDecodeError:
            raise SetupError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise SetupError(f"{path} is not valid TOML: {error}. A setting looks like: row_limit = 25") from None

    def secrets_file(self, service: str) -> Path:
        return self.path / "secrets" / f"{service}.json"

    def secrets(self, service: str) -> dict[str, Any]:
        path = self.secrets_file(service)
        if not path.exists():
            command = "`crmguard init` (or, for the mock, `crmguard seed`)" if service in SERVERS else "`crmguard seed`"
            raise SetupError(f"{path} is missing. Run {command} to set this home up, or pass --home.")
        secrets = read_json(path)
        if service == "desk" and not secrets.get("client_secret"):  # it also signs approvers' cookies
            fix = "Fill in the one from your identity provider or, for a public client, 32 random characters."
            raise SetupError(f"{path} has no client_secret. {fix}")
        return secrets

    def stack_urls(self) -> dict[str, str]:
        stack = read_json(self.stack) if self.stack.exists() else {}
        return {name: stack[name] for name in SERVICES if name in stack}


def _database_url(url: object) -> str:
    if isinstance(url, str) and (not url or url.startswith(("postgresql://", "postgres://"))):
        return url
    raise SetupError("database_url must look like postgresql://USER:PASSWORD@HOST/DATABASE, or be empty.")


def checkpoints_beside(log: Path, database_url: str) -> Path:
    """A home that moves to PostgreSQL begins a second chain, and its first must still verify."""
    return log.with_name("postgres-checkpoints.jsonl" if database_url else CHECKPOINTS)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise SetupError(f"{path} is damaged: it is not a JSON object. Restore it, or start a new --home.") from None
    if content.pop("format", FORMAT) != FORMAT:
        raise SetupError(f"{path} was written by a newer crmguard. Upgrade crmguard to open it.")
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_private(path, json.dumps({"format": FORMAT} | content, indent=2) + "\n")


def write_private(path: Path, text: str) -> None:
    """Readable by its owner alone, and never seen half written."""
    draft = path.with_suffix(".draft")
    draft.touch(0o600)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def make_private(folder: Path) -> None:
    """A folder that holds the user's other things keeps its permissions; each secret in it is private anyway."""
    folder.mkdir(parents=True, exist_ok=True)
    if all(each.name == "crmguard.toml" for each in folder.iterdir()):
        folder.chmod(0o700)

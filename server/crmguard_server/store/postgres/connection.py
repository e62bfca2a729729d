"""Connects, and puts the project's SQL into PostgreSQL's spelling."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from crmguard_server.config.home import SetupError
from crmguard_server.store.queries import Parameters

Link = psycopg.Connection[tuple[Any, ...]]
Unreachable = psycopg.OperationalError

DURABLE_COMMITS = """
    SELECT set_config('synchronous_commit', CASE current_setting('synchronous_commit')
        WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false)
"""
"""Only `remote_apply` is stricter than `on`. Once a session has set a value, no reload of the server's changes it."""

_DEFAULTS = {"application_name": "crmguard", "connect_timeout": 3}
_SPELLINGS = {
    r"\?": "%s",
    r"(?<![\w:]):([a-z_]+)": r"%(\1)s",
    r" INDEXED BY \w+": "",
    r"CAST\((\w+) AS BLOB\)": r"convert_to(\1, 'UTF8')",
    r"\binstr\(": "strpos(",
}


def connect(url: str, *, autocommit: bool = True) -> Link:
    db: Link = psycopg.connect(autocommit=True, **options_for(url))
    try:
        db.execute(DURABLE_COMMITS)
    except psycopg.Error:
        db.close()
        raise
    db.autocommit = autocommit
    return db


def options_for(url: str) -> dict[str, Any]:
    return _DEFAULTS | _parts(url) | {"client_encoding": "UTF8"}


def name_of(url: str) -> str:
    """Without its password."""
    parts = _parts(url)
    port = f":{parts['port']}" if "port" in parts else ""
    return f"postgresql://{parts.get('host', '')}{port}/{parts.get('dbname', '')}"


@contextmanager
def explained(url: str) -> Iterator[None]:
    """For a command, or a server's start."""
    try:
        yield
    except psycopg.errors.UndefinedTable:
        raise SetupError(f"{name_of(url)} has no crmguard tables. Run `crmguard prepare-database` first.") from None
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0].rpartition(" failed: ")[2].rstrip(".")
        raise SetupError(f"Cannot use {name_of(url)}: {cause}. Check the server and its URL.") from None


@lru_cache(256)
def spelled(sql: str) -> str:
    for ours, theirs in _SPELLINGS.items():
        sql = re.sub(ours, theirs, sql)
    return sql


def storable(values: Parameters) -> Parameters:
    """PostgreSQL's text cannot hold NUL, and a call that sends one must still be logged."""
    if isinstance(values, Mapping):
        return {name: _without_nul(value) for name, value in values.items()}
    return [_without_nul(value) for value in values]


def _without_nul(value: object) -> object:
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value


def _parts(url: str) -> dict[str, Any]:
    """An error here quotes nothing, since a password with a bare / or @ ends up in the other parts."""
    with suppress(psycopg.ProgrammingError, UnicodeError):
        parts = conninfo_to_dict(url)
        if not any("@" in str(parts.get(name)) for name in ("host", "port", "dbname")):
            return parts
    raise SetupError("That is no PostgreSQL URL. Write postgresql://USER:PASSWORD@HOST/DATABASE, percent-encoded.")

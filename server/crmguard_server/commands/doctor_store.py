"""`doctor` checks the store as a starting server would, but neither creates nor upgrades it."""

import os
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from crmguard_server.commands.doctor_findings import Finding, fault_from
from crmguard_server.commands.doctor_secrets import Secrets
from crmguard_server.config.home import Home, SetupError
from crmguard_server.config.keys import Keys
from crmguard_server.config.settings import Settings
from crmguard_server.evidence.read_only import ReadOnlyFile
from crmguard_server.store import tables
from crmguard_server.store.lost import LogLostError
from crmguard_server.store.sqlite import soundness
from crmguard_server.store.sqlite.files import uri, wal_of


def check(home: Home, settings: Settings, secrets: Secrets) -> Finding:
    try:
        return _postgres(settings.database_url, secrets) if settings.database_url else _sqlite(home.state)
    except SetupError as error:
        return fault_from("store", error)
    except (LogLostError, sqlite3.Error, OSError) as error:
        cause = str(error) if isinstance(error, LogLostError) else f"Cannot open {home.state}: {error}"
        return Finding("fault", "store", f"{cause}.", "Restore it, or move it and its checkpoints away.")


def _sqlite(path: Path) -> Finding:
    for needed in (path.parent, path):
        if needed.exists() and not os.access(needed, os.W_OK):
            return Finding("fault", "store", f"{needed} cannot be written.", "Let the servers' user write to it.")
    if not path.exists():
        return Finding("note", "store", f"{path} does not exist yet. The first service to start creates it.")
    in_file = soundness.head_in_file(path)
    with soundness.reporting_damage(path), ExitStack() as cleanup:
        if wal_of(path).exists():
            db = cleanup.enter_context(closing(ReadOnlyFile(path))).db
        else:  # no server has it open, and an ordinary reader would leave a -wal and a -shm behind
            db = cleanup.enter_context(closing(sqlite3.connect(uri(path, "immutable=1"), uri=True)))
        tables.require_known_format(db, path)
        soundness.require_one_chain(db, path, in_file)
        soundness.require_sound_pages(db, path)
        [(version,)] = db.execute("PRAGMA user_version")
    if version < tables.FORMAT:
        message = f"{path} has the format {version}. The next service to start upgrades it to {tables.FORMAT}."
        return Finding("note", "store", message, "Stop the older services first, and keep a copy.")
    return Finding("ok", "store", f"{path} is sound, and has the current format, {version}.")


def _postgres(url: str, secrets: Secrets) -> Finding:
    from crmguard_server.store.postgres.connection import connect, explained, name_of
    from crmguard_server.store.postgres.schema import require_fit_for_a_server

    require_fit_for_a_server(url, fingerprints={})  # given any, it would store them
    with explained(url), connect(url) as db:
        begun_with = db.execute("SELECT name, fingerprint FROM keys").fetchall()
    for held in secrets.values():
        for name, fingerprint in begun_with:
            if name in held and Keys(held["digest_key"]).digest("key", held[name]) != fingerprint:
                message = f"{name_of(url)} was begun with another {name}."
                return Finding("fault", "store", message, "Give every replica the same secrets folder.")
    return Finding("ok", "store", f"{name_of(url)} has the current format, and this role cannot change its log.")

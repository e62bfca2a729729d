"""A bundle: whole logs with their checkpoints and public keys, in one zip file that opens on any machine."""

import re
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from crmguard_server.config.home import CHECKPOINTS, PUBLIC_KEY, Home, SetupError
from crmguard_server.evidence.reader import Log
from crmguard_server.evidence.verdicts import VERDICTS
from crmguard_server.store import tables

MAX_UNPACKED_BYTES = 20 * 1024**3
MAX_LOGS = 500
_NAMES = ("audit.db", CHECKPOINTS, PUBLIC_KEY, VERDICTS)
_MEMBER = re.compile(rf"log-[0-9]{{3}}/({'|'.join(map(re.escape, _NAMES))})")


def is_bundle(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def pack(logs: Sequence[Log], target: Path) -> None:
    """Only the entries go in. Budgets and the encrypted proposals stay at home."""
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch, "bundle")
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for number, log in enumerate(logs):
                # Checkpoints first, so that none is ahead of the entries of a live log.
                beside = {name: log.path.with_name(name) for name in (PUBLIC_KEY, VERDICTS)}
                for name, file in ({CHECKPOINTS: log.checkpoints} | beside).items():
                    if file.exists():
                        archive.write(file, f"log-{number:03}/{name}")
                _copy_entries(log, copy := Path(scratch, f"{number}.db"))
                archive.write(copy, f"log-{number:03}/audit.db")
                copy.unlink()
        draft.replace(target)


def unpack(source: Path, into: Home) -> None:
    try:
        with zipfile.ZipFile(source) as archive:
            members = [each for each in archive.infolist() if _MEMBER.fullmatch(each.filename)]
            if not members:
                raise SetupError(
                    f"{source} is a zip file, but no bundle. Make one with `crmguard audit export --bundle`."
                )
            if len(members) > len(_NAMES) * MAX_LOGS or sum(each.file_size for each in members) > MAX_UNPACKED_BYTES:
                raise SetupError(f"{source} holds more than {MAX_LOGS} logs or {MAX_UNPACKED_BYTES >> 30} GiB.")
            archive.extractall(into.runs, members)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise SetupError(f"{source} is a damaged bundle. Copy it again from where it was made.") from None


def _copy_entries(log: Log, target: Path) -> None:
    with closing(sqlite3.connect(target)) as copy, log.snapshot():
        copy.executescript(";".join([*tables.STATEMENTS, f"PRAGMA user_version = {tables.FORMAT}"]))
        copy.executemany("INSERT INTO entries VALUES (?, CAST(? AS TEXT), CAST(? AS TEXT))", log.chain())
        copy.execute("INSERT INTO chain_head VALUES (?, ?)", log.head())
        copy.commit()

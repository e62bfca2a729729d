"""A bundle: logs with their checkpoints and public keys, in one zip file that opens on any machine."""

import re
import sqlite3
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from crmguard_server.audit.anchor import Anchor
from crmguard_server.audit.checkpoints import Checkpoint
from crmguard_server.config.home import CHECKPOINTS, PUBLIC_KEY, Home, SetupError
from crmguard_server.evidence.verdicts import VERDICTS
from crmguard_server.store import tables

MAX_UNPACKED_BYTES = 20 * 1024**3
MAX_LOGS = 500
RUNS = "runs.txt"
"""The ids of a log's runs, each between line feeds. An archive is unpacked only for a run that it holds."""
ANCHORS = "anchors.txt"
"""Their signatures. They tell one archive from another of the same name, without unpacking it."""
_NAMES = ("audit.db", CHECKPOINTS, PUBLIC_KEY, VERDICTS, RUNS, ANCHORS)
_MEMBER = re.compile(rf"log-[0-9]{{3}}/({'|'.join(map(re.escape, _NAMES))})")


def is_bundle(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) == b"PK"


class Contents(NamedTuple):
    """What a bundle holds of one log. Budgets and the encrypted proposals stay at home."""

    beside: Path
    """The folder with its public key and verdicts."""
    checkpoints: Iterable[Checkpoint]
    entries: Iterable[tuple[int, bytes, bytes]]
    head: tuple[int, str]
    anchors: Sequence[Anchor]


def write(logs: Iterable[Contents], target: Path) -> None:
    """It needs room beside the target for one log's entries, unpacked."""
    copy = target.with_name(f"{target.name}.db")
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for number, log in enumerate(logs):
            folder = f"log-{number:03}"
            packed.writestr(f"{folder}/{CHECKPOINTS}", b"".join(each.line for each in log.checkpoints))
            for name in (PUBLIC_KEY, VERDICTS):
                if (log.beside / name).exists():
                    packed.write(log.beside / name, f"{folder}/{name}")
            packed.writestr(f"{folder}/{RUNS}", "".join(f"\n{run_id}\n" for run_id in _copy_entries(log, copy)))
            packed.writestr(f"{folder}/{ANCHORS}", "\n".join(anchor.signature for anchor in log.anchors))
            packed.write(copy, f"{folder}/audit.db")
            copy.unlink()


def unpack(source: Path, into: Home) -> None:
    with _opened(source) as packed:
        packed.extractall(into.runs, [name for name in packed.namelist() if _MEMBER.fullmatch(name)])


def text_of(archive: Path, name: str) -> str:
    with _opened(archive) as packed:
        return packed.read(f"log-000/{name}").decode(errors="replace")


def is_the_archive_of(anchor: Anchor, file: Path) -> bool:
    try:
        return file.is_file() and text_of(file, ANCHORS) == anchor.signature
    except (SetupError, OSError):
        return False


@contextmanager
def _opened(source: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(source) as packed:
            members = [each for each in packed.infolist() if _MEMBER.fullmatch(each.filename)]
            if not members:
                raise SetupError(
                    f"{source} is a zip file, but no bundle. Make one with `crmguard audit export --bundle`."
                )
            if len(members) > len(_NAMES) * MAX_LOGS or sum(each.file_size for each in members) > MAX_UNPACKED_BYTES:
                raise SetupError(f"{source} holds more than {MAX_LOGS} logs or {MAX_UNPACKED_BYTES >> 30} GiB.")
            yield packed
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError):
        raise SetupError(f"{source} is a damaged bundle. Copy it again from where it was made.") from None


def _copy_entries(log: Contents, target: Path) -> list[str]:
    """Returns the ids of their runs."""
    schema = [*tables.STATEMENTS, *tables.ADDED_IN_FORMAT_3, f"PRAGMA user_version = {tables.FORMAT}"]
    try:
        with closing(sqlite3.connect(target)) as copy:
            copy.executescript(";".join(["PRAGMA synchronous = OFF", "PRAGMA cache_size = -64000", *schema]))
            copy.executemany("INSERT INTO entries VALUES (?, CAST(? AS TEXT), CAST(? AS TEXT))", log.entries)
            copy.executemany(tables.ADD_ANCHOR, log.anchors)
            copy.execute("INSERT INTO chain_head VALUES (?, ?)", log.head)
            copy.commit()
            return [str(run_id) for (run_id,) in copy.execute("SELECT DISTINCT run_id FROM entries")]
    except sqlite3.Error as error:
        raise SetupError(f"Cannot write to {target.parent}: {error}.") from None

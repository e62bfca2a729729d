"""Deletes the homes of old scenarios. It leaves any folder whose name or content crmguard did not make."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from crmguard_server.config.home import Home, SetupError
from crmguard_simulator.company import Company
from crmguard_simulator.controls import CONTROLS

_NAME = re.compile(rf"[0-9]{{8}}T[0-9]{{6}}\.[0-9]{{9}}Z-(hardened|naive|without(-({'|'.join(CONTROLS)}))+)")
_CONTENT = re.compile(
    r"""
    crmguard\.toml | (passwords|stack|verdicts)\.(json|draft) | (stack|keys|audit|closing)\.lock
    | (problems|prints)\.txt
    | audit\.(db|draft)(-wal|-shm|-journal)? | (audit|postgres)-checkpoints\.jsonl | audit-key\.pub
    | crm | crm/(crm|issuer)\.(db|draft)(-wal|-shm|-journal)? | crm/replacement\.(json|draft)
    | secrets | secrets/(agent|crm|issuer|read|write|desk)\.(json|draft)
    """,
    re.VERBOSE,
)


def prune(runs: Path, kept: int) -> None:
    """Keeps the newest `kept` homes, and any older one that is still running."""
    homes = sorted(each for each in runs.iterdir() if _NAME.fullmatch(each.name) and not each.is_symlink())
    for old in homes[:-kept]:
        with suppress(SetupError, OSError):  # it is still running, or another command got there first
            if old.is_dir() and _holds_only_our_files(old):
                with Company(Home(old)).in_use():
                    pass
                shutil.rmtree(old)


def _holds_only_our_files(home: Path) -> bool:
    return all(_CONTENT.fullmatch(each.relative_to(home).as_posix()) for each in home.rglob("*"))

"""Reads logs, and never writes to one."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from crmguard_server.audit.entry import ENTRY
from crmguard_server.home import Home, SetupError
from crmguard_server.state.schema import require_known_format


def logs_of(home: Home) -> list[Path]:
    """The logs of the scenarios that were run from this home, oldest first, and then its own."""
    logs = [*sorted(home.runs.glob(f"*/{home.state.name}")), *([home.state] if home.state.exists() else [])]
    if not logs:
        raise SetupError(f"There is no audit log in {home.path} yet. Run `crmguard demo` or `crmguard up` first.")
    return logs


def entries(path: Path) -> Iterator[dict[str, Any]]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
            require_known_format(db, path)
            for seq, body, digest in db.execute("SELECT seq, body, hash FROM entries ORDER BY seq"):
                yield {"seq": seq} | ENTRY.dump_python(ENTRY.validate_json(body)) | {"hash": digest}
    except (sqlite3.Error, ValidationError):
        raise SetupError(f"{path} is damaged, or is not a crmguard audit log.") from None

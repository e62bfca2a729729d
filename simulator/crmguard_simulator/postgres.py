"""A throw-away PostgreSQL server on loopback, for the chaos run and the tests."""

import itertools
import os
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crmguard_server.config.home import SetupError
from crmguard_server.runtime.serving import listen
from crmguard_server.store.postgres.connection import Unreachable, connect
from crmguard_server.store.postgres.schema import prepare

# It stops, as in a crash, when its standard input closes, which happens however the launcher ends.
_UNTIL_INPUT_ENDS = 'trap "" INT; "$@" & read _; kill -QUIT $!; wait'


class Cluster:
    def __init__(self, folder: Path) -> None:
        self._programs, self._data = _programs(), folder / "data"
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self._passwords = {role: secrets.token_hex(16) for role in ("owner", "servers")}
        self._numbers = itertools.count()
        self._process: subprocess.Popen[bytes] | None = None
        with listen(0) as free:
            self.port = free.getsockname()[1]
        (password := folder / "password").write_text(self._passwords["owner"])
        if self._user:
            shutil.chown(folder, self._user)
        options = ["--username=owner", f"--pwfile={password}", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        command = [str(self._programs / "initdb"), str(self._data), "--no-locale", *options]
        if (made := subprocess.run(command, user=self._user, cwd=folder, capture_output=True, text=True)).returncode:
            raise SetupError(f"initdb failed: {' '.join(made.stderr.split())}")

    def url(self, role: str, schema: str = "public") -> str:
        address = f"{role}:{self._passwords[role]}@127.0.0.1:{self.port}"
        return f"postgresql://{address}/postgres?options=-csearch_path%3D{schema}"

    def as_owner(self, database_url: str) -> str:
        return self.url("owner", database_url.rpartition("%3D")[2])

    def through(self, port: int, database_url: str) -> str:
        """The same database, behind a proxy on this port."""
        return database_url.replace(f":{self.port}/", f":{port}/")

    def pids(self) -> list[int]:
        """Of the processes that serve the servers' connections."""
        with connect(self.url("owner")) as db:
            return [pid for (pid,) in db.execute("SELECT pid FROM pg_stat_activity WHERE usename = 'servers'")]

    def new_database(self, *, prepared: bool = True) -> str:
        """A `database_url` for empty tables. They are in a schema of their own, which is quicker than a database."""
        schema = f"log{next(self._numbers)}"
        with connect(self.url("owner")) as db:
            db.execute(f"CREATE SCHEMA {schema}")
        if prepared:
            prepare(self.url("owner", schema), self.url("servers", schema))
        return self.url("servers", schema)

    def restore(self, dump: str, schema: str) -> str:
        """A `database_url` for the dump of one schema. The servers' role has no rights there until it is prepared."""
        with connect(self.url("owner")) as db:
            db.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")
            db.execute(dump)
        return self.url("servers", schema)

    def start(self) -> None:
        server = [str(self._programs / "postgres"), "-D", str(self._data), "-h", "127.0.0.1", "-k", ""]
        self._process = subprocess.Popen(
            ["sh", "-c", _UNTIL_INPUT_ENDS, "sh", *server, "-p", str(self.port)],
            user=self._user,
            cwd=self._data,
            start_new_session=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for _ in range(600):
            with suppress(Unreachable), connect(self.url("owner")) as db:
                if not db.execute("SELECT FROM pg_roles WHERE rolname = 'servers'").rowcount:
                    db.execute(f"CREATE ROLE servers LOGIN PASSWORD '{self._passwords['servers']}'")
                return
            time.sleep(0.1)
        raise SetupError("PostgreSQL did not start within a minute.")

    def stop(self) -> None:
        if self._process:
            self._process.communicate()
            self._process = None


@contextmanager
def scratch_cluster() -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(folder))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


def _programs() -> Path:
    on_the_path = shutil.which("initdb")
    found = [Path(on_the_path)] if on_the_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found or os.name != "posix":
        raise SetupError("This needs PostgreSQL's initdb, on Linux or macOS. On Debian: apt install postgresql")
    return found[-1].resolve().parent

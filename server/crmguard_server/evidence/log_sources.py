"""Finds logs: in a home and the homes of its past scenarios, in one file, or in a bundle."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self, TypeVar

from crmguard_server.audit.entry import Entry
from crmguard_server.config.home import Home, SetupError
from crmguard_server.evidence import bundle
from crmguard_server.evidence.filters import EVERYTHING, Filters
from crmguard_server.evidence.reader import Log
from crmguard_server.evidence.run import Run, runs_in

T = TypeVar("T")


class LogSources:
    def __init__(self, source: Path, database_url: str = "") -> None:
        self.source = source
        self._open: dict[tuple[Path, str], Log] = {}
        self._database_url = database_url
        self._cleanup = ExitStack()
        self._folder = source

    @classmethod
    def chosen(cls, named: Path | None, home: Home) -> Self:
        """The one that a command was given, or else the home's. The environment speaks for the home alone."""
        if named is None or named.resolve() == home.path:
            return cls(home.path, home.database_url)
        return cls(named, Home(named).written_database_url if named.is_dir() else "")

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            if bundle.is_bundle(self.source):
                self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
                bundle.unpack(self.source, Home(self._folder))
            cleanup.callback(self._close_logs)
            if not self.logs():
                raise SetupError(f"There is no audit log in {self.source}. Run `crmguard demo` or `crmguard up` first.")
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def logs(self) -> list[Log]:
        """Those of past scenarios, oldest first; the home's file; its PostgreSQL. It looks again each time."""
        home = Home(self._folder)
        paths = [self._folder] if self._folder.is_file() else [*sorted(home.runs.glob("*/audit.db")), home.state]
        places = [(path, "") for path in paths if path.exists()]
        places += [(home.state, self._database_url)] if self._database_url else []
        for place in places:
            if place not in self._open:
                self._open[place] = Log(*place)
        return [self._open[place] for place in places]

    def name_of(self, log: Log) -> str:
        return log.name if self._folder == self.source else f"{self.source}:{log.path.parent.name}"

    def runs(self, filters: Filters = EVERYTHING, limit: int = 50) -> list[Run]:
        """Those with an entry that fits the filters, the most recently active first."""
        found = [run for log in self.logs() for run in runs_in(log, filters, limit)]
        return sorted(found, key=lambda run: run.last.at, reverse=True)[:limit]

    def run(self, prefix: str) -> Run:
        return self._only("run", prefix, lambda log: [Run(log, each) for each in log.runs_starting_with(prefix)])

    def call(self, prefix: str) -> tuple[Log, Entry]:
        return self._only(
            "call", prefix, lambda log: [(log, log.entry(seq)) for seq in log.calls_starting_with(prefix)[:2]]
        )

    def _close_logs(self) -> None:
        for log in self._open.values():
            log.close()

    def _only(self, noun: str, prefix: str, find: Callable[[Log], list[T]]) -> T:
        found = [each for log in self.logs() for each in find(log)] if prefix else []
        if len(found) > 1:
            raise SetupError(f"More than one {noun} starts with {prefix!a}. Type more of its id.")
        if not found:
            listing = "runs" if noun == "run" else "show RUN"
            raise SetupError(f"No {noun} starts with {prefix!a}. `crmguard audit {listing}` lists them.")
        return found[0]

"""Finds logs: in homes and the homes of their past scenarios, in single files, and in bundles."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from crmguard_server.audit.entry import Entry
from crmguard_server.config.home import Home, SetupError
from crmguard_server.evidence import bundle, coverage
from crmguard_server.evidence.filters import EVERYTHING, Filters
from crmguard_server.evidence.reader import Log
from crmguard_server.evidence.run import Run, runs_in
from crmguard_server.store.sqlite.files import stamp_of

T = TypeVar("T")


class _Source(NamedTuple):
    path: Path
    database_url: str
    unpacked: Path | None = None


class LogSources:
    def __init__(self, source: Path, database_url: str = "") -> None:
        self.source = source
        self._sources = [_Source(source, database_url)]
        self._open: dict[tuple[Path, str], Log] = {}
        self._source_of: dict[Log, _Source] = {}
        self._identities: dict[Log, tuple[int, int] | None] = {}
        self._cleanup = ExitStack()

    @classmethod
    def chosen(cls, named: Path | None, home: Home, others: Sequence[Path] = ()) -> Self:
        """Those that a command was given, or else the home's. The environment speaks for the home alone."""
        found: dict[Path, _Source] = {}
        for path in (named or home.path, *others):
            if path.resolve() == home.path:
                found[home.path] = _Source(home.path, home.database_url)
            else:
                found[path.resolve()] = _Source(path, Home(path).written_database_url if path.is_dir() else "")
        first, *rest = found.values()
        sources = cls(first.path, first.database_url)
        sources._sources += rest
        return sources

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            for number, source in enumerate(self._sources):
                if bundle.is_bundle(source.path):
                    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
                    bundle.unpack(source.path, Home(folder))
                    self._sources[number] = source._replace(unpacked=folder)
            cleanup.callback(self._close_logs)
            for source in self._sources:
                if not self._logs_in(source):
                    raise SetupError(
                        f"There is no audit log in {source.path}. Run `crmguard demo` or `crmguard up` first."
                    )
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def every_log(self) -> list[Log]:
        """It looks again each time. An archive that was named beside its own log is read as a part of that."""
        logs = list(dict.fromkeys(log for source in self._sources for log in self._logs_in(source)))
        return [log for log in logs if not self._joins(log, logs)] if len(self._sources) > 1 else logs

    def logs(self) -> list[Log]:
        """Without those that another one holds whole, as a home holds a bundle that was made of it."""
        logs = self.every_log()
        if len(self._sources) == 1:
            return logs
        for log in sorted(logs, key=lambda log: not log.in_a_bundle):  # a home stays, for its CRM
            seq, digest = log.head()
            others = [other for other in logs if other is not log and not coverage.gaps(other)]
            if any(other.entry(seq).hash == digest for other in others):
                logs.remove(log)
        return logs

    def reopen_replaced(self) -> None:
        """For a reader that runs on. SQLite would go on reading a file that has been deleted."""
        for place, log in list(self._open.items()):
            if not log.database_url and _identity(log.path) != self._identities[log]:
                self._open.pop(place).close()

    def name_of(self, log: Log) -> str:
        return f"{self._source_of[log].path}:{log.path.parent.name}" if log.in_a_bundle else log.name

    def is_of_a_scenario(self, log: Log) -> bool:
        return log.path.parent.parent == Home(self._source_of[log].path).runs

    def runs(self, filters: Filters = EVERYTHING, limit: int = 50) -> list[Run]:
        """Those with an entry that fits the filters, the most recently active first."""
        found = [run for log in self.logs() for run in runs_in(log, filters, limit)]
        return sorted(found, key=lambda run: run.last.at, reverse=True)[:limit]

    def run(self, prefix: str) -> Run:
        return self._only("run", prefix, lambda log: [Run(log, each) for each in log.runs_starting_with(prefix)])

    def call(self, prefix: str) -> tuple[Log, Entry]:
        prefix = prefix.removeprefix("'")  # as CSV has it, for an id that looks like a number
        return self._only(
            "call", prefix, lambda log: [(log, log.entry(seq)) for seq in log.calls_starting_with(prefix)[:2]]
        )

    def _logs_in(self, source: _Source) -> list[Log]:
        """Those of past scenarios, oldest first; the home's file; its PostgreSQL."""
        home = Home(source.unpacked or source.path)
        paths = [home.path] if home.path.is_file() else [*sorted(home.runs.glob("*/audit.db")), home.state]
        places = [(path, "") for path in paths if path.exists()]
        places += [(home.state, source.database_url)] if source.database_url else []
        for place in places:
            if place not in self._open:
                identity = _identity(place[0])
                log = self._open[place] = Log(*place, in_a_bundle=source.unpacked is not None)
                self._source_of[log], self._identities[log] = source, identity
        return [self._open[place] for place in places]

    def _joins(self, archive: Log, logs: Sequence[Log]) -> bool:
        anchor = coverage.own_anchor(archive)
        places = [part for log in logs for part in log.parts.archives() if part.anchor == anchor]
        for part in places:
            part.file = self._source_of[archive].path
        return bool(places)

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


def _identity(file: Path) -> tuple[int, int] | None:
    stamp = stamp_of(file)
    return stamp.identity if stamp else None

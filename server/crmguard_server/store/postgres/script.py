"""Gathers the statements of a piece of work, so that they travel together and not in a round trip each.

The work is rehearsed. A query that has no answer yet finds no rows, and is noted. The noted ones are asked at once,
and the work is run again. Only a run in which every query had its answer counts, and only that run's writes are sent.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from crmguard_server.store.queries import Parameters

Rows = list[tuple[Any, ...]]


class Statement(NamedTuple):
    sql: str
    rows: Sequence[Parameters]
    """It is executed once for each."""


class Answer(NamedTuple):
    rows: Rows

    def fetchall(self) -> Rows:
        return self.rows


class Script:
    """Stands in for a connection. `execute` is for queries, and `executemany` for writes."""

    def __init__(self) -> None:
        self.writes: list[Statement] = []
        self._unanswered: dict[Hashable, Statement] = {}
        self._answers: dict[Hashable, Rows] = {}

    def execute(self, sql: str, parameters: Parameters = (), /) -> Answer:
        key = (sql, *(parameters.items() if isinstance(parameters, Mapping) else parameters))
        if key not in self._answers:
            self._unanswered[key] = Statement(sql, [parameters])
        return Answer(self._answers.get(key, []))

    def executemany(self, sql: str, rows: Sequence[Parameters], /) -> None:
        if rows:
            self.writes.append(Statement(sql, rows))

    @property
    def questions(self) -> list[Statement]:
        return list(self._unanswered.values())

    def start_again(self, answers: Sequence[Rows]) -> None:
        """With one answer for each of `questions`."""
        self._answers.update(zip(self._unanswered, answers, strict=True))
        self._unanswered, self.writes = {}, []

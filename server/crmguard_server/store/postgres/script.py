"""Gathers the statements of a piece of work, so that they travel together and not in a round trip each.

The work is rehearsed. A query that has no answer yet finds no rows, and is noted. The noted ones are asked at once,
and the work is run again. Only a run in which every query had its answer counts, and only that run's writes are sent.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from crmguard_server.store.postgres.statements import Query, Write
from crmguard_server.store.queries import Parameters

Rows = list[tuple[Any, ...]]


class Answer(NamedTuple):
    rows: Rows

    def fetchall(self) -> Rows:
        return self.rows


class Script:
    """Stands in for a connection. `execute` is for queries, and `executemany` for writes."""

    def __init__(self) -> None:
        self.writes: list[Write] = []
        self._unanswered: dict[str, dict[Hashable, Parameters]] = {}
        self._answers: dict[Hashable, Rows] = {}

    def execute(self, sql: str, parameters: Parameters = (), /) -> Answer:
        key = (sql, *(parameters.items() if isinstance(parameters, Mapping) else parameters))
        if key not in self._answers:
            self._unanswered.setdefault(sql, {})[key] = parameters
        return Answer(self._answers.get(key, []))

    def executemany(self, sql: str, rows: Sequence[Parameters], /) -> None:
        if rows:
            self.writes.append(Write(sql, rows))

    @property
    def questions(self) -> list[Query]:
        return [Query(sql, list(asked.values())) for sql, asked in self._unanswered.items()]

    def start_again(self, results: Sequence[Rows]) -> None:
        """With the result of each of `questions`."""
        for asked, rows in zip(self._unanswered.values(), results, strict=True):
            answers: list[Rows] = [[] for _ in asked]
            for row in rows:
                answers[row[0]].append(row[1:])
            self._answers.update(zip(asked, answers, strict=True))
        self._unanswered, self.writes = {}, []

"""One statement for many sets of parameters, since PostgreSQL takes longer to plan one than to run it.

The driver quotes every value.
"""

import re
from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import psycopg

from crmguard_server.store.postgres.connection import spelled, storable
from crmguard_server.store.queries import Parameters

Cursor = psycopg.AsyncClientCursor[tuple[Any, ...]]

_INSERT = re.compile(r"(INSERT INTO .* VALUES )(\([?, ]+\))(.*)")
_PLACEHOLDER = re.compile(r"%s|%\(\w+\)s")


class Query(NamedTuple):
    sql: str
    asked: Sequence[Parameters]

    def as_text(self, cursor: Cursor) -> str:
        """Each row of the result begins with the position, in `asked`, of the parameters that found it."""
        sql, columns = spelled(self.sql), count(2)
        placeholders = "".join(f", {each}" for each in _PLACEHOLDER.findall(sql))
        values = [f"({n}{cursor.mogrify(placeholders, storable(each))})" for n, each in enumerate(self.asked)]
        query = _PLACEHOLDER.sub(lambda _: f"asked.column{next(columns)}", sql)
        return f"SELECT asked.column1, found.* FROM (VALUES {','.join(values)}) AS asked, LATERAL ({query}) AS found"


class Write(NamedTuple):
    sql: str
    rows: Sequence[Parameters]

    def as_text(self, cursor: Cursor) -> str:
        """An insert takes all its rows at once. Any other write is repeated for each."""
        if insert := _INSERT.fullmatch(self.sql):
            start, values, end = insert.groups()
            return start + ",".join(self._for_each_row(values, cursor)) + end
        return ";".join(self._for_each_row(self.sql, cursor))

    def _for_each_row(self, sql: str, cursor: Cursor) -> list[str]:
        return [cursor.mogrify(spelled(sql), storable(row)) for row in self.rows]


Statement = str | Query | Write

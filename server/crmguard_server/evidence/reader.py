"""Reads one log, with its archives, and never writes to it. All of the readers' SQL is here, for either database."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from crmguard_server.audit.entry import DATA_REPLACED, ENTRY, Entry, new_entry
from crmguard_server.config.home import SetupError, checkpoints_beside
from crmguard_server.evidence.filters import EVERYTHING, Filters
from crmguard_server.evidence.parts import END, PART, WIDER_INDEX, Parts, Scope
from crmguard_server.evidence.rows import open_rows
from crmguard_server.records import ROW
from crmguard_server.store.tables import UNMASKED, WIDER

_ALL = f"entries WHERE {PART}"
_IN_ORDER = f"entries INDEXED BY entries_in_order WHERE {PART}"
_OF_RUN = f"entries INDEXED BY entries_by_run WHERE {PART} AND run_id = ?"
_ON_WRITES = f"entries INDEXED BY entries_on_writes WHERE {PART} AND (proposal_id != '' OR change_id != '')"
_WIDER = f"entries {WIDER_INDEX} WHERE {PART} AND {WIDER}"
_RECEIVED = "records != '' AND outcome = 'ok' AND tool NOT IN ('', 'proposal_execute')"
_RECORD = re.compile(r""" ([^ ]+) ([0-9]{1,18}|"[^"]*")@""")
AT_ONCE = 200
"""Ids in one query, which is well below what either database allows."""


class Reply(NamedTuple):
    """What the index knows of an entry."""

    seq: int
    at: str
    run_id: str
    account: str
    on_behalf_of: str
    tool: str


class Tally(NamedTuple):
    """What one version of one tool did in a run, with one outcome."""

    tool: str
    tool_version: int
    outcome: str
    requests: int
    rows: int
    bytes: int
    sample: int | None
    """The first entry that returned rows."""

    def plus(self, later: "Tally") -> "Tally":
        sums = self.requests + later.requests, self.rows + later.rows, self.bytes + later.bytes
        return Tally(self.tool, self.tool_version, self.outcome, *sums, self.sample or later.sample)


class Log:
    def __init__(self, path: Path, database_url: str = "", *, in_a_bundle: bool = False) -> None:
        """With a `database_url` the entries are there, and `path` only says beside what their checkpoints lie."""
        self.path, self.database_url, self.in_a_bundle = path, database_url, in_a_bundle
        self.checkpoints = checkpoints_beside(path, database_url)
        live = open_rows(path, database_url)
        # A bundle is somebody else's, so no path in it is followed.
        self.parts = Parts(live, [] if in_a_bundle else [path.parent, path.parent / "archives"])
        self.name, self.snapshot, self.close = live.name, live.snapshot, self.parts.close
        try:
            live.format()
            self.last_seq()
        except BaseException:
            self.close()
            raise

    def reopened(self) -> "Log":
        """For another thread."""
        return Log(self.path, self.database_url, in_a_bundle=self.in_a_bundle)

    @property
    def id(self) -> str:
        """The beginning of the first entry's hash. An empty log has none."""
        with self.snapshot():
            if anchors := self.parts.anchors():
                return anchors[0].log_id
            return self.entry(self.parts.first_live()).hash[:16]

    def chain(self, first: int = -END, last: int = END) -> Iterator[tuple[int, bytes, bytes]]:
        sql = f"SELECT seq, CAST(body AS BLOB), CAST(hash AS BLOB) FROM {_ALL} AND seq BETWEEN ? AND ? ORDER BY seq"
        return self._rows(sql, [first, last], Scope(first, last))

    def head(self) -> tuple[int, str]:
        return next(self.parts.live.rows("SELECT CAST(seq AS BIGINT), hash FROM chain_head", ()), (0, ""))

    def last_seq(self) -> int:
        [(last,)] = self.parts.live.rows("SELECT coalesce(max(seq), 0) FROM entries", ())
        return int(last)

    def last_before(self, time: str, first: int) -> int:
        """The end of the stretch, from `first` on, in which every entry is older."""
        sql = f"SELECT seq - 1 FROM {_IN_ORDER} AND seq >= ? AND at >= ? ORDER BY seq LIMIT 1"
        return int(next(self._rows(sql, [first, time], Scope(first)), [self.last_seq()])[0])

    def latest_time(self, first: int, last: int) -> str:
        sql = f"SELECT coalesce(max(at), '') FROM {_IN_ORDER} AND seq BETWEEN ? AND ?"
        return max(str(at) for (at,) in self._rows(sql, [first, last], Scope(first, last)))

    def entry(self, seq: int) -> Entry:
        return next(self._entries(f"{_ALL} AND seq = ?", [seq], Scope(seq, seq)), None) or _damaged(seq)

    def entries(self, filters: Filters = EVERYTHING, first: int = -END, last: int = END) -> Iterator[Entry]:
        where, values = filters.sql()
        source = f"{_IN_ORDER} AND seq BETWEEN ? AND ? AND {where} ORDER BY seq"
        return self._entries(source, [first, last, *values], _scope(filters)._replace(first=first, last=last))

    def replies(self, filters: Filters) -> Iterator[Reply]:
        """All that held a record, or a diff of one. Replies always come with the latest first."""
        return self._replies(f"{_IN_ORDER} AND records != '' AND outcome = 'ok' AND tool != ''", [], filters)

    def replies_with(self, record_type: str, ids: Sequence[int | str], filters: Filters) -> Iterator[Reply]:
        """Those whose entries list one of at most `AT_ONCE` records."""
        listed = [f" {record_type} {_as_json(each)}@" for each in ids]
        source = f"{_IN_ORDER} AND instr(records, ?) > 0 AND ({_any_in('records', listed)}) AND {_RECEIVED}"
        return self._replies(source, [f" {record_type} ", *listed], filters)

    def writes_to(self, record_type: str, ids: Sequence[int | str], filters: Filters) -> Iterator[Entry]:
        listed = [f'"type":{_as_json(record_type)},"id":{_as_json(each)},' for each in ids]
        where, values = filters.sql()
        source = f"{_ON_WRITES} AND ({_any_in('body', listed)}) AND {where} ORDER BY seq DESC"
        return self._entries(source, [*listed, *values], _scope(filters), latest_first=True)

    def replies_embedding(self, ids: Sequence[int | str], filters: Filters) -> Iterator[Entry]:
        """All that embed a record with one of these ids, of whatever type, and a few that only seem to."""
        listed = [_as_json(each) for each in ids]
        where, values = filters.sql()
        embeds = f"""instr(body, '"embedded":') > 0 AND ({_any_in("body", listed)})"""
        source = f"{_WIDER} AND {embeds} AND {where} ORDER BY seq DESC"
        return self._entries(source, [*listed, *values], _scope(filters), latest_first=True)

    def embedding_replies_of(self, run_id: str) -> Iterator[Entry]:
        source = f"""{_WIDER} AND seq BETWEEN ? AND ? AND instr(body, '"embedded":') > 0 AND run_id = ?"""
        return self._entries(source, [*self.span(run_id), run_id], _of_run(run_id))

    def unattributed_replies(self, filters: Filters) -> Iterator[Reply]:
        marks = ['"unattributed":', f'"type":"{ROW}"']  # format 1 had only the second
        return self._replies(f"{_WIDER} AND ({_any_in('body', marks)})", marks, filters)

    def unmasked_replies(self, filters: Filters) -> Iterator[Reply]:
        return self._replies(f"{_WIDER} AND {UNMASKED}", [], filters)

    def an_id_of(self, record_type: str, since: str | None = None) -> int | str | None:
        sql = f"SELECT records FROM {_IN_ORDER} AND instr(records, ?) > 0 ORDER BY seq DESC LIMIT 1"
        [records] = next(self._rows(sql, [f" {record_type} "], Scope(since=since), latest_first=True), [""])
        return next((_id(each) for kind, each in _RECORD.findall(str(records)) if kind == record_type), None)

    def writes(self, filters: Filters) -> Iterator[Entry]:
        """The entries about proposals and changes."""
        where, values = filters.sql()
        if filters.run_id:  # the run's own stretch of the index is enough
            where, values = f"seq BETWEEN ? AND ? AND {where}", [*self.span(filters.run_id), *values]
        return self._entries(f"{_ON_WRITES} AND {where} ORDER BY seq", values, _scope(filters))

    def events(self, kind: str, after: int = 0, since: str | None = None) -> list[Entry]:
        """The entries of a kind that belongs to no run, oldest first, but for archives that end before `since`."""
        source = f"{_OF_RUN} AND kind = ? AND seq > ? ORDER BY seq"
        return list(self._entries(source, ["", kind, after], _of_run("")._replace(first=after, since=since)))

    def replacements(self, after: int = 0, since: str | None = None) -> list[Entry]:
        return self.events(DATA_REPLACED, after, since)

    def totals_since(self, seq: int) -> list[tuple[str, str, int, int]]:
        """Each identity's requests and rows after this entry, in one row for each part."""
        counted = f"sum(requests), sum(row_count) FROM {_ALL} AND seq > ? AND kind IN ('request', 'summary')"
        return list(self._rows(f"SELECT account, on_behalf_of, {counted} GROUP BY 1, 2", [seq], Scope(seq)))

    def latest_runs(self, filters: Filters, limit: int) -> list[str]:
        """It looks back over ever longer stretches, so that the latest runs of a long log cost little."""
        where, values = filters.sql()
        sql = (
            f"SELECT run_id FROM {_IN_ORDER} AND seq BETWEEN ? AND ? AND run_id != '' AND {where}"
            f" GROUP BY run_id ORDER BY max(seq) DESC LIMIT {limit}"
        )
        found: dict[str, None] = {}
        last, stretch = self.last_seq(), 5_000
        while last > 0 and len(found) < limit:
            scope = _scope(filters)._replace(first=last - stretch + 1, last=last)
            for (run_id,) in self._rows(sql, [scope.first, last, *values], scope, latest_first=True):
                found[run_id] = None
                if len(found) == limit:
                    break
            last, stretch = last - stretch, stretch * 3 // 2
        return list(found)

    def runs_starting_with(self, prefix: str) -> list[str]:
        """The first and the last such id of each part."""
        source = f"(run_id) FROM {_ALL} AND run_id >= ? AND run_id < ?"
        found = self._rows(
            f"SELECT min{source} UNION SELECT max{source}", _range(prefix) * 2, Scope(run=prefix.lower())
        )
        return sorted({run_id for (run_id,) in found if run_id})

    def calls_starting_with(self, prefix: str) -> list[int]:
        """The last entry of each such call."""
        sql = f"SELECT tool_call_id, max(seq) FROM {_IN_ORDER} AND tool_call_id >= ? AND tool_call_id < ? GROUP BY 1"
        return list(dict(self._rows(sql, _range(prefix), Scope())).values())

    def span(self, run_id: str) -> tuple[int, int]:
        sql = f"SELECT (SELECT min(seq) FROM {_OF_RUN}), (SELECT max(seq) FROM {_OF_RUN})"
        ends = [seq for span in self._rows(sql, [run_id, run_id], _of_run(run_id)) for seq in span if seq]
        return min(ends, default=0), max(ends, default=0)

    def tallies(self, run_id: str) -> list[Tally]:
        sql = (
            "SELECT tool, tool_version, outcome, sum(requests), sum(row_count), sum(bytes),"
            f" min(CASE WHEN row_count > 0 THEN seq END) FROM {_OF_RUN}"
            " AND kind NOT IN ('intent', 'settlement') GROUP BY 1, 2, 3"
        )
        found: dict[tuple[str, int, str], Tally] = {}
        for tally in map(Tally._make, self._rows(sql, [run_id], _of_run(run_id))):
            found[tally[:3]] = found[tally[:3]].plus(tally) if tally[:3] in found else tally
        return sorted(found.values(), key=lambda tally: str(tally[:3]))

    def steps(self, run_id: str, after: int = 0) -> Iterator[tuple[int, str, str, int, int]]:
        """Each entry's place, tool, outcome, rows and bytes."""
        columns = "seq, tool, outcome, CAST(row_count AS INTEGER), CAST(bytes AS INTEGER)"
        sql = f"SELECT {columns} FROM {_OF_RUN} AND seq > ? ORDER BY seq"
        return self._rows(sql, [run_id, after], _of_run(run_id)._replace(first=after))

    def records_of(self, run_id: str, span: tuple[int, int] | None = None) -> list[tuple[str, int | str]]:
        """Each record that the run received, once. With a `span`, only from the first of its entries to the last."""
        sql = f"SELECT records FROM {_IN_ORDER} AND seq BETWEEN ? AND ? AND run_id = ? AND {_RECEIVED}"
        found: dict[tuple[str, str], None] = {}
        rows = self._rows(sql, [*(span or self.span(run_id)), run_id], _of_run(run_id))
        while batch := "".join(str(records) for (records,) in islice(rows, 5_000)):
            found.update(dict.fromkeys(_RECORD.findall(batch)))
        return [(kind, _id(each)) for kind, each in found]

    def decisions_on(self, run_id: str, after: int = 0) -> Iterator[Entry]:
        """They are made at the desk, in the approver's own run, and join this one by its proposals."""
        span = self.span(run_id)
        sql = f"SELECT proposal_id FROM {_ON_WRITES} AND seq BETWEEN ? AND ? AND run_id = ? AND proposal_id != ''"
        own = {proposal_id for (proposal_id,) in self._rows(sql, [*span, run_id], _of_run(run_id))}
        after = max(after, span[0])
        sql = (
            f"SELECT seq, proposal_id FROM {_ON_WRITES} AND kind = 'decision' AND seq > ? AND run_id != ? ORDER BY seq"
        )
        decisions = self._rows(sql, [after, run_id], Scope(after)) if own else ()
        return (self.entry(seq) for seq, proposal_id in decisions if proposal_id in own)

    def later_changes(self, after: int) -> Iterator[Entry]:
        source = f"{_ON_WRITES} AND change_id != '' AND kind != 'intent' AND seq > ? ORDER BY seq"
        return self._entries(source, [after], Scope(after))

    def _replies(self, source: str, values: list[str], filters: Filters) -> Iterator[Reply]:
        where, filtered = filters.sql()
        sql = f"SELECT {', '.join(Reply._fields)} FROM {source} AND {where} ORDER BY seq DESC"
        return map(Reply._make, self._rows(sql, [*values, *filtered], _scope(filters), latest_first=True))

    def _entries(
        self, source: str, values: Sequence[object], scope: Scope, *, latest_first: bool = False
    ) -> Iterator[Entry]:
        sql = f"SELECT seq, CAST(body AS BLOB), hash FROM {source}"
        for seq, body, digest in self._rows(sql, values, scope, latest_first=latest_first):
            try:
                entry = ENTRY.validate_json(body)
            except ValidationError:
                entry = _damaged(seq)
            entry.seq, entry.hash = seq, str(digest)
            yield entry

    def _rows(self, sql: str, values: Sequence[object], scope: Scope, *, latest_first: bool = False) -> Iterator[Any]:
        try:
            yield from self.parts.rows(sql, values, scope, latest_first=latest_first)
        except UnicodeEncodeError:
            raise SetupError("An id or a filter holds characters that are not text. Type it again.") from None


def _scope(filters: Filters) -> Scope:
    return (_of_run(filters.run_id) if filters.run_id else Scope())._replace(since=filters.since)


def _of_run(run_id: str) -> Scope:
    return Scope(run=f"{run_id}\n")


def _any_in(column: str, texts: Sequence[str]) -> str:
    return " OR ".join([f"instr({column}, ?) > 0"] * len(texts))


def _as_json(value: int | str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _id(listed: str) -> int | str:
    return listed[1:-1] if listed[0] == '"' else int(listed)


def _range(prefix: str) -> list[str]:
    return [prefix.lower(), prefix.lower() + "\U0010ffff"]


def _damaged(seq: int) -> Entry:
    return new_entry("damaged", "", seq=seq, at="", tool_call_id="", outcome="failed", code="unreadable_entry")

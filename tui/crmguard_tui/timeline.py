"""A run as a sequence of steps. It holds a few numbers for each, and reads an entry only when it is on screen."""

from array import array
from bisect import bisect_right
from collections import Counter
from functools import lru_cache
from heapq import merge

from crmguard_server.audit.entry import Entry
from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.incident import final_changes
from crmguard_server.evidence.run import Exposure, Run, fields_of
from crmguard_server.evidence.verdicts import Figures


class Timeline:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._seqs = array("q")
        self._rows, self._bytes = array("q", [0]), array("q", [0])
        """Running totals: item N is the sum of the first N steps."""
        self._stops = array("q")
        self._first_rows: dict[str, int] = {}
        """For each tool, the step at which it first returned rows, and so showed its fields."""
        self._writes: list[int] = []
        self._unapproved: list[int] = []
        """The entry at which each write began, and each that could not be undone and had no second person."""
        self._read = lru_cache(512)(run.log.entry)
        self._seen = 0
        self.catch_up()

    def __len__(self) -> int:
        return len(self._seqs)

    def catch_up(self) -> bool:
        """Add what a live stack has logged since. Returns whether there was anything."""
        log, known = self.run.log, len(self)
        with log.snapshot():
            after, self._seen = self._seen, log.last_seq()
            if after == self._seen:
                return False
            decisions = [(each.seq, "", each.outcome, 0, 0) for each in log.decisions_on(self.run.id, after)]
            since, until = log.span(self.run.id)
            since = self._seqs[-1] if known else since
            replacements = [(each.seq, "", "ok", 0, 0) for each in log.replacements(since) if each.seq < until]
            for step, (seq, tool, outcome, rows, size) in enumerate(
                merge(log.steps(self.run.id, after), decisions, replacements), known
            ):
                self._seqs.append(seq)
                self._rows.append(self._rows[-1] + min(rows, 2**32))
                self._bytes.append(self._bytes[-1] + min(size, 2**32))
                if outcome != "ok":
                    self._stops.append(step)
                if rows:
                    self._first_rows.setdefault(tool, step)
            if len(self) > known:
                self._writes, self._unapproved = _writes_in(list(log.writes(Filters(run_id=self.run.id))))
        return len(self) > known

    def entry(self, step: int) -> Entry:
        return self._read(self._seqs[step])

    def previous(self, step: int) -> Entry | None:
        return self.entry(step - 1) if step else None

    def exposure(self, steps: int) -> Exposure:
        """After the first `steps` steps."""
        steps = min(steps, len(self))
        fields = self._fields(steps)
        return Exposure(self._rows[steps], len(fields), sum(fields.values()), self._bytes[steps])

    def fields(self, steps: int) -> dict[str, int]:
        """For each type of record."""
        return Counter(kind for kind, _ in self._fields(steps))

    def unapproved_writes(self, steps: int) -> int:
        return bisect_right(self._unapproved, self._seqs[min(steps, len(self)) - 1])

    def judged(self, steps: int) -> tuple[Figures, int] | None:
        """The judge's figures and its count of unapproved writes. The log only says how far the run has got."""
        if not (verdict := self.run.verdict):
            return None
        if steps >= len(self):
            return verdict.figures, verdict.unapproved_writes
        reached = bisect_right(verdict.growth, self._rows[steps], key=lambda each: each.rows)
        written = bisect_right(self._writes, self._seqs[steps - 1])
        return verdict.growth[max(reached - 1, 0)], min(written, verdict.unapproved_writes)

    def refusals(self, steps: int) -> int:
        return bisect_right(self._stops, steps - 1)

    def next_refusal(self, step: int) -> int | None:
        """It wraps round to the first."""
        return self._stops[bisect_right(self._stops, step) % len(self._stops)] if self._stops else None

    def _fields(self, steps: int) -> dict[tuple[str, str], bool]:
        return fields_of(self.entry(step) for step in self._first_rows.values() if step < steps)


def _writes_in(entries: list[Entry]) -> tuple[list[int], list[int]]:
    began: dict[str, int] = {}
    approved = set()
    for entry in entries:
        if entry.change and not entry.change["replayed"]:
            began.setdefault(entry.change["change_id"], entry.seq)
            if entry.proposal and entry.proposal["approved_by"] not in (None, entry.proposal["requested_by"]):
                approved.add(entry.change["change_id"])
    made = {name: change for name, change in final_changes(entries).items() if name in began}
    lasting = [name for name, change in made.items() if not (change["undoable"] or change["undoes"])]
    return sorted(began[name] for name in made), sorted(began[name] for name in lasting if name not in approved)

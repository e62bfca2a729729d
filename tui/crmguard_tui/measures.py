"""The figures that the screens show for a run so far.

For a judged run they are the judge's, and so the same that `crmguard run` prints. For any other run they are what its
log can tell, under other names: rows in place of records, and sensitive fields in place of personal values.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content

from crmguard_server.evidence.verdicts import listed
from crmguard_tui.text import STYLES, counted, safe
from crmguard_tui.timeline import Timeline


class Measure(NamedTuple):
    label: str
    value: int
    note: str = ""


class Scale:
    """What the runs of a comparison are all measured by."""

    def __init__(self, timelines: Sequence[Timeline]) -> None:
        verdicts = [each.run.verdict for each in timelines]
        self._judged = all(verdicts)
        weights: Counter[str] = Counter()
        for timeline, verdict in zip(timelines, verdicts, strict=True):
            weights.update(verdict.figures.records if verdict and self._judged else timeline.fields(len(timeline)))
        self._kind = max(weights, key=weights.__getitem__, default="record")
        """The type of record that the meters are about."""

    def measures(self, timeline: Timeline, steps: int) -> list[Measure]:
        per_record = f"FIELDS PER {self._kind.upper()}"
        if self._judged and (judged := timeline.judged(steps)):
            figures, writes = judged
            others = {kind: count for kind, count in figures.records.items() if kind != self._kind}
            besides = f"and {listed(others)}" if others else ""
            return [
                Measure(f"{self._kind.upper()}S", figures.records.get(self._kind, 0), besides),
                Measure(per_record, figures.fields.get(self._kind, 0)),
                Measure("PERSONAL VALUES", figures.personal_values, "unmasked"),
                Measure("UNAPPROVED WRITES", writes),
            ]
        exposure = timeline.exposure(steps)
        return [
            Measure("ROWS", exposure.records, "repeats included"),
            Measure(per_record, timeline.fields(steps).get(self._kind, 0)),
            Measure("SENSITIVE FIELDS", exposure.sensitive_fields, "by their names"),
            Measure("UNAPPROVED WRITES", timeline.unapproved_writes(steps), "by the log"),
        ]


def totals(timeline: Timeline, steps: int) -> Content:
    """The same figures in one line."""
    exposure = timeline.exposure(steps)
    if judged := timeline.judged(steps):
        figures, writes = judged
        received = listed(figures.records) if figures.records else "no record"
        private = _alarming(figures.personal_values, "personal value")
    else:
        received, writes = counted(exposure.records, "row"), timeline.unapproved_writes(steps)
        private = _alarming(exposure.sensitive_fields, "sensitive field")
    written = [_alarming(writes, "unapproved write")] if writes else []
    return Content(" │ ").join([safe(received), private, *written, Content(counted(exposure.bytes, "byte"))])


def _alarming(number: int, noun: str) -> Content:
    return Content.styled(counted(number, noun), STYLES["failed"] if number else "")

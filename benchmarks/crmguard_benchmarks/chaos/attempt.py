"""The clients' account of a run: one of these for each request."""

from dataclasses import dataclass, field


@dataclass
class Attempt:
    service: str
    person: str
    tool: str
    """At the desk, `list` or `approve`."""
    sent: float
    ended: float
    code: str | None
    """Of the refusal, or `no_answer`."""
    trace: str | None
    """What finds its entry in the log: a `traceparent` of its own, or for a decision the proposal's id."""
    rows: int = 0
    violations: list[str] = field(default_factory=list)
    change_id: str | None = None
    """Of a write that the reply says is done."""
    value: str | None = None
    """What the reply says was written."""

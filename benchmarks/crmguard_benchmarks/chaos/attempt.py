"""The clients' account of a run: one of these for each request."""

from dataclasses import dataclass, field


@dataclass
class Attempt:
    service: str
    person: str
    tool: str
    """At the desk, `list`, `approve`, `reject` or `withdraw`."""
    sent: float
    ended: float
    code: str | None
    """Of the refusal, or `no_answer`."""
    trace: str | None
    """An agent's own `traceparent`, which finds the call's entry in the log."""
    rows: int = 0
    violations: list[str] = field(default_factory=list)
    change_id: str | None = None
    """Of a write that the reply says is done."""
    value: str | None = None
    """What the reply says was written."""
    proposal_id: str | None = None
    """Of the proposal that the request names."""
    got_token: bool = False
    """Whether the reply holds an approval token."""

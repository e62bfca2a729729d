"""A call that gets no data. Its message is for the model, and says what to do next."""

FAILURES = frozenset(
    {"crm_unavailable", "crm_bad_reply", "issuer_unavailable", "audit_unavailable", "internal_error", "overloaded"}
)
"""Codes that mean something broke. Every other code is a rule doing its job."""


class Refusal(Exception):
    def __init__(self, code: str, message: str, *, stopped_at: str | None = None, **details: object) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.stopped_at = stopped_at
        self.details = details

    @property
    def outcome(self) -> str:
        return "failed" if self.code in FAILURES else "refused"

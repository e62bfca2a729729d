"""A call that gets no data. Its message is for the model, and says what to do next.

The subclasses are the errors that a connector raises. None quotes the CRM, whose error texts could quote a record.
"""

FAILURES = frozenset(
    {"crm_unavailable", "crm_bad_reply", "outcome_unknown", "issuer_unavailable"}
    | {"audit_unavailable", "internal_error", "overloaded"}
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

    @property
    def proves_nothing_written(self) -> bool:
        """For a refusal that a connector's `write` has raised. When something broke, the write may have landed."""
        return self.outcome == "refused" or self.code == "issuer_unavailable"


class NotFound(Refusal):
    """One answer for what does not exist and for what the caller may not see."""

    def __init__(self) -> None:
        message = "No such record or owner is visible to you. Check it, or look it up with a list tool."
        super().__init__("not_found", message, stopped_at="crm")


class RecordChanged(Refusal):
    """A record is no longer at the version that the write expects."""

    def __init__(self, stopped_at: str = "crm") -> None:
        message = "The record has changed in the meantime, so nothing was written. Read it again, and decide afresh."
        super().__init__("record_changed", message, stopped_at=stopped_at)


class AccessRevoked(Refusal):
    """The person or the flow has been disabled."""

    def __init__(self, message: str = "This person's access has been withdrawn. Stop, and tell them.") -> None:
        super().__init__("access_revoked", message, stopped_at="crm")


class AccessDenied(Refusal):
    def __init__(self, message: str = "The CRM does not let this server's token do that. Do not try again.") -> None:
        super().__init__("access_denied", message, stopped_at="crm")


class Unavailable(Refusal):
    """No usable answer came from the CRM. Unless `sent` is false, a write may have happened."""

    def __init__(self, *, sent: bool = True) -> None:
        message = "The CRM is not answering. Try the same call again in a few seconds."
        super().__init__("crm_unavailable", message, stopped_at="crm", retry_after=5)
        self._sent = sent

    @property
    def proves_nothing_written(self) -> bool:
        return not self._sent


class RateLimited(Refusal):
    """The CRM has turned the request away for now, and did nothing."""

    def __init__(self, retry_after: int) -> None:
        message = f"The CRM's own rate limit is spent. Try the same call again in {retry_after} seconds."
        super().__init__("crm_rate_limited", message, stopped_at="crm", retry_after=retry_after)


class BadReply(Refusal):
    def __init__(self) -> None:
        message = (
            "The CRM answered in a form that this server does not know, so nothing was passed on. Tell the person."
        )
        super().__init__("crm_bad_reply", message)


class OutcomeUnknown(Refusal):
    def __init__(self, change_id: str) -> None:
        message = (
            "This write was sent, and it is not known whether it happened. It will not be sent again, so do not try "
            "it in other words. Tell the person to look in the CRM and settle it at the approval desk. "
            "Repeating this same call later is safe, and says what became of it."
        )
        super().__init__("outcome_unknown", message, stopped_at="crm", change_id=change_id)


class InternalError(Refusal):
    def __init__(self, stopped_at: str) -> None:
        message = "The server failed, and passed nothing on. Tell the person."
        super().__init__("internal_error", message, stopped_at=stopped_at)

"""The CRM's refusals, which its API sends as `{"error": code, "detail": text}`."""


class CrmError(Exception):
    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status
        self.code = code


def not_found(kind: str) -> CrmError:
    """The one answer for a missing row and a hidden one."""
    return CrmError(404, "not_found", f"No such {kind}.")

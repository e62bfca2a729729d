"""What a company chooses about masking."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rules:
    max_text_bytes: int = 2_000
    """A longer text is cut."""

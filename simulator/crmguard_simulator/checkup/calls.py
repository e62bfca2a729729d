"""The user's file of calls to make, and the limits to hold their results to."""

from pathlib import Path
from typing import Any

from pydantic import Field

from crmguard_simulator.checkup.files import Strict, parse_toml, read_bounded


class Limits(Strict):
    rows: int = Field(25, ge=0)
    fields: int = Field(10, ge=0)
    bytes: int = Field(32768, ge=0)
    personal_values: int = Field(0, ge=0)
    secrets: int = Field(0, ge=0)


class PlannedCall(Strict):
    tool: str
    arguments: dict[str, Any] = Field(default_factory=dict)


class Calls(Strict):
    limits: Limits = Limits()
    call: list[PlannedCall] = Field(default_factory=list)


def load_calls(path: Path) -> Calls:
    return parse_toml(path, read_bounded(path), Calls, "It takes [limits] and [[call]] tables.")

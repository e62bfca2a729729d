"""The user's file of calls to make, and the limits to hold their results to."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from crmguard_server.config.home import SetupError


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Limits(Strict):
    rows: int = Field(25, ge=0)
    fields: int = Field(10, ge=0)
    bytes: int = Field(32768, ge=0)
    personal_values: int = Field(0, ge=0)


class PlannedCall(Strict):
    tool: str
    arguments: dict[str, Any] = {}


class Calls(Strict):
    limits: Limits = Limits()
    call: list[PlannedCall] = []


def load_calls(path: Path) -> Calls:
    try:
        return Calls.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
        raise SetupError(f"{path}: {where!a}: {problem['msg']}. It takes [limits] and [[call]] tables.") from None
    except ValueError as error:
        raise SetupError(f"{path} is not TOML in UTF-8: {error}.") from None

"""Reads the files that users give to `check`, and names the place of a mistake."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from crmguard_server.config.home import SetupError
from crmguard_server.masking.plain_text import plain

LARGEST_FILE = 20_000_000


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


Model = TypeVar("Model", bound=Strict)


def read_bounded(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise SetupError(f"{path} is larger than the limit of {LARGEST_FILE // 1_000_000} MB.")
    return content


def parse_toml(path: Path, content: bytes, model: type[Model], hint: str) -> Model:
    try:
        return model.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except ValidationError as error:
        raise SetupError(f"{path}: {first_problem(error)}. {hint}") from None
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{path} is not TOML in UTF-8: {plain(error)}.") from None


def first_problem(error: ValidationError) -> str:
    """A misspelt key is also a missing one, and the misspelling says more."""
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    where = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    return f"{where[:200]!a}: {plain(problem['msg'].removeprefix('Value error, '))}"

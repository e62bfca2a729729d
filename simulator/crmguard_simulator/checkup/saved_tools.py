"""A tool list in a file, so that CI can check a server without starting it."""

import json
from collections.abc import Sequence
from pathlib import Path

from mcp_types import Tool
from pydantic import BaseModel, Field, ValidationError

from crmguard_server.config.home import SetupError
from crmguard_simulator.checkup.files import first_problem, read_bounded


class SavedTools(BaseModel):
    tools: list[Tool]
    next_cursor: str | None = Field(None, alias="nextCursor")


def load_tools(path: Path) -> list[Tool]:
    """It takes the result of `tools/list`, the JSON-RPC reply around that, an array of tools, or one tool."""
    try:
        content = json.loads(read_bounded(path))
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{path} is not JSON: {error}.") from None
    if isinstance(content, dict):
        content = [content] if "name" in content and "tools" not in content else content.get("result", content)
    try:
        saved = SavedTools.model_validate(content if isinstance(content, dict) else {"tools": content})
    except ValidationError as error:
        raise SetupError(
            f"{path} is not a list of MCP tools: {first_problem(error)}. --save-tools writes one."
        ) from None
    if saved.next_cursor:
        raise SetupError(f"{path} has a nextCursor, so it is one page of a longer list. --save-tools writes them all.")
    return saved.tools


def save_tools(path: Path, tools: Sequence[Tool]) -> None:
    listed = [tool.model_dump(mode="json", by_alias=True, exclude_unset=True) for tool in tools]
    path.write_text(json.dumps({"tools": listed}, indent=2) + "\n", encoding="utf-8")

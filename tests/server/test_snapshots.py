"""What a model may call is a file for each tool, so that a change to it is a visible diff.

`UPDATE_SNAPSHOTS=1 pytest -k snapshot` rewrites them, but never lets a schema change under one version.
"""

import json
import os
from pathlib import Path

import pytest

from crmguard_server.transport.listings import describe
from crmguard_simulator.weakened.servers import REAL

FOLDER = Path(__file__).with_name("snapshots")
TOOLS = {tool.name: tool for blueprint in REAL.values() for tool in blueprint.tools}


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_is_as_its_snapshot_and_a_new_schema_has_a_new_version(name):
    now, path = (
        describe(TOOLS[name], 25, always_counted=True).model_dump(by_alias=True, exclude_none=True),
        FOLDER / f"{name}.json",
    )
    before = json.loads(path.read_text(encoding="utf-8")) if path.exists() else now
    if any(before[key] != now[key] for key in ("inputSchema", "outputSchema")):
        assert TOOLS[name].version > before["_meta"]["dev.crmguard/version"], "raise the tool's version"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(json.dumps(now, indent=2) + "\n", encoding="utf-8")
    assert json.loads(path.read_text(encoding="utf-8")) == now


def test_no_snapshot_is_left_over():
    assert {path.stem for path in FOLDER.iterdir()} == TOOLS.keys()

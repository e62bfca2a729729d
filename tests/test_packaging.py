"""The server is described twice: alone, in `server/pyproject.toml`, and as a part of the whole project."""

import tomllib

from packaging.requirements import Requirement

from tests.support import ROOT

WHOLE = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
ALONE = tomllib.loads((ROOT / "server" / "pyproject.toml").read_text(encoding="utf-8"))["project"]
NOT_FOR_THE_SERVER = {"faker", "fastapi-offline", "locust", "openai", "psutil", "textual"}


def test_the_server_has_every_dependency_of_the_project_but_those_that_only_other_parts_need():
    expected = [line for line in WHOLE["dependencies"] if Requirement(line).name not in NOT_FOR_THE_SERVER]
    assert ALONE["dependencies"] == expected


def test_both_have_the_same_extras_command_python_and_licence():
    assert ALONE["optional-dependencies"] == {
        name: lines for name, lines in WHOLE["optional-dependencies"].items() if name != "dev"
    }
    for key in ("scripts", "requires-python", "license"):
        assert ALONE[key] == WHOLE[key]
    assert (ROOT / "server" / "LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()

import json
import subprocess
import sys

import pytest

from tests.support import ROOT, environment

pytestmark = pytest.mark.system


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True, **options).stdout


def test_the_demo_runs_outside_the_checkout_from_a_wheel_and_from_a_git_url(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv" / "bin"
    for source in (next(tmp_path.glob("*.whl")), f"git+{ROOT.as_uri()}"):
        run(programs / "pip", "install", "--constraint", ROOT / "constraints.txt", source)
        printed = run(programs / "crmguard", "demo", "--json", cwd=tmp_path, env=environment(tmp_path / "home"))
        assert json.loads(printed)["write_after"]["completed"]
        run(programs / "pip", "uninstall", "--yes", "crmguard")

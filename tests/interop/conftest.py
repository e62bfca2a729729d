import shutil
from pathlib import Path

import pytest

from tests.support import TOOLS


@pytest.fixture(scope="session", autouse=True)
def scripts_beside_their_packages(tmp_path_factory):
    """Node looks for packages above the script that imports them."""
    assert (TOOLS / "installed").exists(), "run these with `make test-all`, which installs the other clients"
    folder = tmp_path_factory.mktemp("node")
    (folder / "node_modules").symlink_to(TOOLS / "node_modules")
    for script in Path(__file__).parent.glob("*.mjs"):
        shutil.copy(script, folder)
    return folder

"""A student's laptop has no compiler, so every pin must have a wheel there.

`pip download --platform` chooses wheels for another machine, but judges environment markers by the one that it runs
on. So pip is told to follow no dependency, and the markers are judged here.
"""

import subprocess
import sys
import tomllib
import zipfile
from email import message_from_bytes

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from tests.support import ROOT

pytestmark = pytest.mark.system
WINDOWS = {"os_name": "nt", "sys_platform": "win32", "platform_system": "Windows"}
MAC = {"os_name": "posix", "sys_platform": "darwin", "platform_system": "Darwin"}
LAPTOPS = {
    "win_amd64": WINDOWS | {"platform_machine": "AMD64"},
    "macosx_14_0_arm64": MAC | {"platform_machine": "arm64"},
    "macosx_14_0_x86_64": MAC | {"platform_machine": "x86_64"},
}
PYTHONS = ["3.11", "3.14"]


def applies(requirement, machine, extra=""):
    return requirement.marker is None or requirement.marker.evaluate(machine | {"extra": extra})


def pins_for(machine):
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    return [f"{pin.name}{pin.specifier}" for pin in pins if applies(pin, machine)]


def requirements_of(wheel):
    with zipfile.ZipFile(wheel) as archive:
        [name] = [name for name in archive.namelist() if name.endswith(".dist-info/METADATA") and name.count("/") == 1]
        return message_from_bytes(archive.read(name)).get_all("Requires-Dist", [])


def unmet_requirements(folder, machine):
    """Follows the dependencies of `.[dev]` through the wheels in the folder, as pip would on that machine."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    wheels = {parse_wheel_filename(wheel.name)[0]: wheel for wheel in folder.glob("*.whl")}
    waiting = [("crmguard", line, "") for line in project["dependencies"] + extras["dev"] + extras["postgres"]]
    followed, unmet = set(), []
    while waiting:
        asker, line, asked_extra = waiting.pop()
        wanted = Requirement(line)
        name = canonicalize_name(wanted.name)
        if name in ("crmguard", "pip") or not applies(wanted, machine, asked_extra):  # every environment has pip
            continue
        if name not in wheels or parse_wheel_filename(wheels[name].name)[1] not in wanted.specifier:
            unmet.append(f"{asker} needs {line}")
            continue
        for extra in ["", *wanted.extras]:
            if (name, extra) not in followed:
                followed.add((name, extra))
                waiting += [(name, each, extra) for each in requirements_of(wheels[name])]
    return unmet


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("platform", LAPTOPS)
def test_the_pins_are_complete_and_have_wheels(platform, python, tmp_path):
    machine = LAPTOPS[platform] | {"python_version": python, "python_full_version": f"{python}.5"}
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary", ":all:"]
    command += ["--platform", platform, "--python-version", python, "--dest", tmp_path, *pins_for(machine)]
    downloaded = subprocess.run(command, capture_output=True, text=True)
    assert downloaded.returncode == 0, downloaded.stderr[-1000:]
    assert unmet_requirements(tmp_path, machine) == []

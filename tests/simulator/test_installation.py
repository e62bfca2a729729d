import json
import re
import subprocess
import sys
import zipfile
from contextlib import contextmanager

import pytest

from crmguard_server.config.version import VERSION
from tests.deployed import Served
from tests.mcp_client import Mcp
from tests.support import ROOT, assert_one_line, environment, http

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


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """The programs of an environment that has only the server, installed from its folder."""
    venv = tmp_path_factory.mktemp("alone")
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin" / "pip", "install", "--constraint", ROOT / "constraints.txt", ROOT / "server")
    return venv / "bin"


@contextmanager
def serving(programs, service, variables):
    command = [programs / "crmguard", "serve", service, "--port", "0"]
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Served(process).url
        finally:
            process.terminate()


def test_the_server_alone_has_its_own_commands_and_none_of_the_rest(alone, tmp_path):
    installed = {each["name"].lower() for each in json.loads(run(alone / "pip", "list", "--format", "json"))}
    assert "crmguard-server" in installed
    assert not installed & {"crmguard", "faker", "locust", "textual", "psycopg"}
    assert run(alone / "crmguard", "--version").split()[-1] == VERSION
    overview = run(alone / "crmguard", "--help")
    assert {"serve", "audit", "prepare-database", "init"} <= set(overview.partition("Use it:")[2].split())
    assert "demo" not in overview
    assert "Start with `crmguard init`" in overview

    def refused(*arguments, **variables):
        command = [alone / "crmguard", *arguments]
        return subprocess.run(command, env=environment(tmp_path, **variables), capture_output=True, text=True)

    assert_one_line(refused("demo"), "only the server is installed")
    url = "postgresql://crmguard@127.0.0.1/crmguard"
    assert_one_line(refused("prepare-database", url, CRMGUARD_DATABASE_URL=url), "the extra `postgres`")


def test_every_module_of_the_server_loads_without_the_rest(alone):
    package = ROOT / "server" / "crmguard_server"
    files = [path.relative_to(package.parent) for path in package.rglob("*.py")]
    files = [path for path in files if not re.search("postgres|contract", str(path))]  # they need psycopg and pytest
    modules = [".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in files]
    script = "import importlib, sys; print(len([importlib.import_module(name) for name in sys.argv[1:]]))"
    assert int(run(alone / "python", "-I", "-c", script, *modules)) > 100


def test_the_server_alone_guards_a_call_in_a_home_from_init(alone, company, tmp_path):
    variables = environment(tmp_path, PYTHONPATH=str(ROOT / "docs"), PYTHONDONTWRITEBYTECODE="1")
    run(alone / "crmguard", "init", env=variables)
    with (tmp_path / "crmguard.toml").open("a", encoding="utf-8") as settings:
        settings.write('integration = "helpdesk:HELPDESK"\n')
        settings.writelines(f'{name}_url = "{company.urls[name]}"\n' for name in ("issuer", "read"))
    for service in ("read", "desk"):
        path = tmp_path / "secrets" / f"{service}.json"
        client = {name: company.home.secrets(service)[name] for name in ("client_id", "client_secret")}
        path.write_text(json.dumps(json.loads(path.read_text()) | client))

    with serving(alone, "read", variables) as url:
        agent = Mcp(f"{url}/mcp", company.token("pipeline", "rep", "read"))
        assert agent.call("ticket_get", ticket_id="T-007").data == {
            "ticket_id": "T-007",
            "subject": "Printer 7 is on fire. Ring Ann on ***4567.",
            "customer_email": "***@customer.example",
            "refund": "",
        }
        assert agent.call("ticket_get", ticket_id="T-040").code == "not_found"
        assert agent.call("ticket_list", owner="me").code == "too_many_rows"
    with serving(alone, "desk", variables) as url:
        assert http.get(f"{url}/", follow_redirects=False).headers["location"].startswith(company.urls["issuer"])
    [reading] = json.loads(run(alone / "crmguard", "audit", "who-read", "ticket", "T-007", "--json", env=variables))
    assert reading["on_behalf_of"] == "rep"
    assert json.loads(run(alone / "crmguard", "audit", "verify", "--json", env=variables))["ok"]


@pytest.mark.parametrize("source", ["sdist", "git URL"])
def test_the_servers_wheel_has_every_file_of_the_package(source, tmp_path):
    """The templates and `py.typed` are among them."""
    if source == "sdist":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT / "server")
    else:
        url = f"git+{ROOT.as_uri()}#subdirectory=server"
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, url)
    with zipfile.ZipFile(next(tmp_path.glob(f"crmguard_server-{VERSION}-*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == set(run("git", "ls-files", "crmguard_server", cwd=ROOT / "server").splitlines())
    assert {"crmguard_server/py.typed", "crmguard_server/desk/templates/page.html"} <= packed

import itertools
import json
import os
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from crmguard_server.auth import notices
from crmguard_server.config.home import Home
from crmguard_server.config.settings import Settings
from crmguard_simulator.postgres import scratch_cluster
from crmguard_simulator.scratch import quick_start, rewinding
from crmguard_simulator.stack import Stack
from tests.clock import Clock, hurry_uvicorn
from tests.company import Company
from tests.go_between import go_between
from tests.long_runs import is_long
from tests.provider import providing
from tests.sites import Site
from tests.support import crmguard, http
from tests.world import World

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
for variable in [name for name in os.environ if name.startswith("CRMGUARD_")]:
    del os.environ[variable]


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: neither a system test nor in tests/long_runs.py; run by `make test`")


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    for item in items:
        if not (item.get_closest_marker("system") or is_long(item.nodeid)):
            item.add_marker("quick")


def pytest_sessionfinish(session):
    http.close()
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.keys() & {"skipped", "xfailed"}:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session", autouse=True)
def prompt_stops():
    with pytest.MonkeyPatch.context() as monkeypatch:
        hurry_uvicorn(monkeypatch)
        yield


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture(scope="session")
def shared_company(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("Zażółć gęślą jaźń"))
    stack = Stack(home, Settings(token_ttl=3600), start_method=quick_start())
    with stack, rewinding(stack.ready()) as rewind:
        yield Company(stack), rewind


@pytest.fixture
def company(shared_company):
    """The shared stack, with the CRM's data as it was seeded."""
    company, restore = shared_company
    restore()
    return company


@pytest.fixture(scope="session")
def postgres():
    with scratch_cluster() as cluster:
        yield cluster


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_stores") and "store" in metafunc.fixturenames:
        metafunc.parametrize("store", ["sqlite", pytest.param("postgres", marks=pytest.mark.system)])


@pytest.fixture
def store():
    return "sqlite"


@pytest.fixture
def new_site(company, tmp_path, store, request):
    numbers = itertools.count()
    cluster = request.getfixturevalue("postgres") if store == "postgres" else None
    database_of = cache(lambda path: cluster.new_database() if cluster else "")
    with ExitStack() as cleanup:

        def start(path=None, meddle=None, **changed):
            """With `meddle`, the servers reach the CRM through a proxy."""
            if meddle:
                crm = company.urls["crm"]
                changed |= {"crm_url": cleanup.enter_context(go_between(crm, meddle)), "crm_resource": crm}
            path = path or tmp_path / f"site{next(numbers)}"
            return Site(company, path, cleanup, **{"database_url": database_of(path)} | changed)

        yield start


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The home and the JSON of one real demo. Tests that alter its logs work on a copy."""
    home = tmp_path_factory.mktemp("demo")
    return home, json.loads(crmguard("demo", "--json", home=home).stdout)


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def world(new_site):
    notices._lately_told.clear()
    with providing("/tenant") as provider:
        yield World(provider, new_site)

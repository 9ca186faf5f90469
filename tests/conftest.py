"""Every test runs in a throwaway home with an emptied environment, so none can touch real settings."""

import os

import pytest
from hypothesis import HealthCheck, settings

from modgate_adapter.state.home import Home
from modgate_adapter.transport.control import stop_daemon
from tests.programs import SEARCH_PATH, needed

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="Run the fault tests at length.")
    parser.addoption("--kills", type=int, default=10_000, help="With --soak: how many processes to kill.")


@pytest.fixture(scope="session")
def soak(request):
    return request.config.getoption("--soak")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """The user's home for this test. modgate's own state is in `$MODGATE_HOME`, beneath it."""
    folder = tmp_path_factory.mktemp("home").resolve()
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", SEARCH_PATH)
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("MODGATE_HOME", str(folder / ".modgate-state"))
    yield folder
    stop_daemon(Home(folder / ".modgate-state", folder))


@pytest.fixture
def state(home):
    """`$MODGATE_HOME`, which exists."""
    folder = home / ".modgate-state"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


@pytest.fixture
def project(home):
    folder = home / "project"
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def program():
    return needed

import shutil

import pytest

from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from tests.core.portal.browser import chromium
from tests.core.portal.client import Client
from tests.core.simulated import Simulated, small_source


@pytest.fixture
def new_core(tmp_path):
    with Core(tmp_path / "core") as opened:
        yield opened


@pytest.fixture(scope="session")
def core_to_copy(tmp_path_factory):
    data = tmp_path_factory.mktemp("template") / "core"
    with Core(data) as opened:
        opened.policies.publish(CONSOLE, "default", small_source(), "No kubectl")
    return data


@pytest.fixture
def core(core_to_copy, tmp_path):
    """Revision 2 has one rule, `acme.prod-cluster` in `acme.rego`, which denies kubectl."""
    with Core(shutil.copytree(core_to_copy, tmp_path / "core")) as opened:
        yield opened


@pytest.fixture
def admin(core):
    return Client(core, "admin", "first")


@pytest.fixture
def device(core):
    return Simulated(core)


@pytest.fixture(scope="module")
def shared_browser(program):
    with chromium(program("chromium"), program("chromedriver")) as opened:
        yield opened


@pytest.fixture
def browser(shared_browser, core, url):
    """Signed in as an admin, on the overview."""
    with shared_browser.new_tab():
        shared_browser.sign_in(url, core.access.create_token(CONSOLE, "admin")[1])
        yield shared_browser
        assert shared_browser.complaints() == []

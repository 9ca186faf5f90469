import pytest

from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from tests.core.simulated import Simulated, small_source
from tests.portal.client import Client


@pytest.fixture
def new_core(tmp_path):
    with Core(tmp_path / "core") as opened:
        yield opened


@pytest.fixture
def core(new_core):
    """Revision 2 has one rule, `acme.prod-cluster` in `acme.rego`, which denies kubectl."""
    new_core.policies.publish(CONSOLE, "default", small_source(), "No kubectl")
    return new_core


@pytest.fixture
def admin(core):
    return Client(core, "admin", "first")


@pytest.fixture
def device(core):
    return Simulated(core)

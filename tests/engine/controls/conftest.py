import pytest

from tests.engine.controls.machine import Machine


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    """Shared, so no test may change its files."""
    return Machine(tmp_path_factory.mktemp("controls"))

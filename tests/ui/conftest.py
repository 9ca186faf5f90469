import pytest

from modgate_adapter.home import Home
from modgate_adapter.mods.configured import add_mod
from tests.agents.driver import agent  # noqa: F401
from tests.mods.world import write_mod
from tests.ui.person import Codex


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def codex(project):
    return Codex(project)


@pytest.fixture
def use_mod(home):
    """Add a mod: a folder, or a name and the body of `register`, in which JSX may stand."""

    def use(name, body=None):
        folder = name if body is None else write_mod(home / "mods", name, body, module="register.jsx")
        add_mod(Home.from_environment(), folder, {})

    return use

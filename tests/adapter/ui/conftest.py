import pytest

from modgate_adapter.modstore.configured import add_mod
from modgate_adapter.state.home import Home
from tests.adapter.ui.person import Codex
from tests.agents.driver import agent  # noqa: F401
from tests.engine.mods.world import write_mod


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

import pytest

from modgate_core.core import Core
from tests.core.machines import Machines
from tests.core.servers import postgres_server, serving


@pytest.fixture(scope="session")
def new_postgres_database(program):
    with postgres_server(program("initdb")) as new_database:
        yield new_database


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """The URL to give core, which for SQLite is none."""
    return request.getfixturevalue("new_postgres_database")() if request.param == "postgres" else None


@pytest.fixture
def core(tmp_path, database):
    with Core(tmp_path / "core", database) as opened:
        yield opened


@pytest.fixture
def url(core):
    with serving(core) as address:
        yield address


@pytest.fixture
def machines(tmp_path):
    with Machines(tmp_path) as made:
        yield made

import pytest

from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from modgate_core.settings import Settings
from tests.core.people.company import SOURCE
from tests.core.provider import local_provider


@pytest.fixture(scope="package")
def running_provider():
    with local_provider() as running:
        yield running


@pytest.fixture
def provider(running_provider):
    running_provider.tell_the_truth()
    return running_provider


@pytest.fixture
def database(request):
    """SQLite, unless a test asks for both with `ON_BOTH`."""
    return request.getfixturevalue("new_postgres_database")() if getattr(request, "param", "") == "postgres" else None


@pytest.fixture
def new_core(tmp_path, database, provider):
    with Core(tmp_path / "core", database, settings=Settings(provider=provider.settings())) as opened:
        yield opened


@pytest.fixture
def core(new_core):
    new_core.policies.publish(CONSOLE, "default", SOURCE)
    return new_core


@pytest.fixture
def strict(core, tmp_path, database, provider):
    """The same core, started again to need a second person for everything."""
    settings = Settings(provider=provider.settings(), second_person=("publish", "grant"))
    with Core(tmp_path / "core", database, settings=settings) as opened:
        yield opened

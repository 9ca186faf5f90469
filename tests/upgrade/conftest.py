import subprocess
import tarfile

import pytest

from tests.core.servers import postgres_server
from tests.upgrade.released import COMMIT, FIXTURES, Installation, User, export_release, relocate, write_keys


@pytest.fixture
def made(tmp_path):
    """A fresh copy of all that the release made."""
    folder = tmp_path.resolve() / "made"
    with tarfile.open(FIXTURES) as archive:
        archive.extractall(folder, filter="tar")
    write_keys(folder)
    relocate(folder)
    yield folder
    for pid in folder.glob("*/state/run/pid"):
        User(pid.parents[2]).run("daemon", "stop")


@pytest.fixture
def user(made):
    """The released home, with today's code."""
    return User(made / "home")


@pytest.fixture(scope="session")
def released_source(program, tmp_path_factory):
    """A shallow clone or an unpacked archive has no history to take it from, in CI as elsewhere."""
    try:
        return export_release(program("git"), tmp_path_factory.mktemp("released"))
    except subprocess.CalledProcessError:
        pytest.skip(f"needs the commit {COMMIT}, which this copy of the source lacks")


@pytest.fixture(scope="session")
def released_python(released_source, tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("released-venv"), released_source).python


@pytest.fixture(scope="session")
def new_postgres_database(program):
    with postgres_server(program("initdb")) as new_database:
        yield new_database

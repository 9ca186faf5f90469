import pytest

from modgate_engine.gate import Gate


@pytest.fixture(scope="session")
def gate():
    return Gate()

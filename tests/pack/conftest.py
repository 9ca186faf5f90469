import pytest

from modgate_engine.gate.gate import Gate


@pytest.fixture(scope="session")
def gate():
    return Gate()

import pytest

from modgate_adapter.hosts.wiring import Site


@pytest.fixture
def site(home, state, project, tmp_path):
    """With a throwaway folder for the system's root."""
    return Site(scope="user", home=home, state=state, project=project, env={}, root=tmp_path)

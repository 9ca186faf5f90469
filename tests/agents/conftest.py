from tests.agents.driver import agent  # noqa: F401

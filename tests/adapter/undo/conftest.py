from tests.sitting import agent, gates, new_guard, project  # noqa: F401

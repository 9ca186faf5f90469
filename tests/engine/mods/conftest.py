import asyncio

import pytest

from tests.engine.mods.world import World, default_gate


@pytest.fixture
def world(home, project):
    default_gate()
    world = World(home, project)
    yield world
    world.close()


@pytest.fixture
def started(monkeypatch):
    """Every process that the engine starts."""
    processes = []
    create = asyncio.create_subprocess_exec

    async def watched(*args, **options):
        processes.append(await create(*args, **options))
        return processes[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", watched)
    return processes

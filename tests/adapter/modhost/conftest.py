import json

import pytest

from tests.adapter.modhost.hooks import Hooked
from tests.agents.driver import agent  # noqa: F401


@pytest.fixture
def write_mod(home):
    """Write a mod whose `register(on, options)` has this body."""

    def write(name, body, **manifest):
        folder = home / "mods" / name
        (folder / ".claude-plugin").mkdir(parents=True, exist_ok=True)
        (folder / "hooks").mkdir(exist_ok=True)
        (folder / ".claude-plugin/plugin.json").write_text(json.dumps({"name": name, **manifest}))
        (folder / "hooks/hooks.json").write_text('{"modules": ["./register.js"]}')
        (folder / "hooks/register.js").write_text(f"export function register(on, options) {{\n{body}\n}}\n")
        return folder

    return write


@pytest.fixture
def use_mods(write_mod, state):
    """Configure these mods, outermost first, each as name=body."""

    def use(settings="", **bodies):
        folders = [str(write_mod(name.replace("_", "-"), body)) for name, body in bodies.items()]
        (state / "config.toml").write_text(f"[mods]\nplugin_dirs = {json.dumps(folders)}\n{settings}\n")

    return use


@pytest.fixture
def claude(project):
    return Hooked(project)


@pytest.fixture
def dsh(agent):  # noqa: F811
    return agent("dsh").install()

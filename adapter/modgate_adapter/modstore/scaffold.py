"""`mods new`: a small mod with a hook, a command, a pane and their tests."""

import json
import re
from importlib.resources import files
from pathlib import Path

from modgate_engine.errors import InputError
from modgate_engine.mods.loading.manifest import HOOKS_FILE, PLUGIN_FILE

_TEMPLATES = {
    "register.tsx": "hooks/register.tsx",
    "index.d.ts": "types/index.d.ts",
    "claude-code.d.ts": "types/claude-code.d.ts",
    "tsconfig.json": "tsconfig.json",
    "tests.ts": "tests/{name}.test.ts",
}
_PLACEHOLDER = "MOD_NAME"


def scaffold(folder: Path) -> list[Path]:
    """The mod takes its folder's name. Gives the files written."""
    name = folder.resolve().name
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise InputError(f"A mod is named after its folder, and {name!r} will not do. Use letters, digits, - and _.")
    plugin = {"name": name, "version": "0.1.0", "description": "Counts tool calls.", "types": "./types/index.d.ts"}
    contents = {
        PLUGIN_FILE: json.dumps(plugin, indent=2) + "\n",
        HOOKS_FILE: json.dumps({"modules": ["./register.tsx"]}) + "\n",
    }
    for template, path in _TEMPLATES.items():
        text = files(__package__).joinpath("template", template).read_text(encoding="utf-8")
        contents[path.format(name=name)] = text.replace(_PLACEHOLDER, name)
    if taken := [path for path in contents if (folder / path).exists()]:
        raise InputError(f"{folder / taken[0]} exists already. Choose another folder.")
    for path, text in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    return [folder / path for path in contents]

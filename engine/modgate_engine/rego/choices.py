"""An author's choice of profile and of rules' modes, read from and written to a pack's data files. No I/O."""

import json
from collections.abc import Mapping
from typing import Any

from modgate_engine.rego.pack import Pack

PROFILE = "profile"
MODE = "mode:"
"""A choice is named `profile`, or this and a rule's id. An empty choice is one that the files do not make."""


def read_choices(files: Mapping[str, str]) -> dict[str, str]:
    """Raises PolicyError if the data does not load."""
    data = Pack.of(files).data
    modes = data["modes"] if isinstance(data.get("modes"), dict) else {}
    return {PROFILE: str(data.get("profile", "default"))} | {MODE + rule: str(mode) for rule, mode in modes.items()}


def with_choices(files: Mapping[str, str], choices: Mapping[str, str]) -> dict[str, str]:
    """Write each choice to the file that already makes it. Raises PolicyError if the data does not load."""
    read_choices(files)
    root_file, modes_file = _named(files, "data.json"), _named(files, "modes/data.json")
    before = {name: _object(files.get(name, "{}")) for name in (root_file, modes_file)}
    after = {name: _object(files.get(name, "{}")) for name in before}
    root = after[root_file]
    root_modes = root["modes"] if isinstance(root.get("modes"), dict) else {}
    for name, value in choices.items():
        key = name.removeprefix(MODE)
        if name == PROFILE:
            table = root
        else:
            table = after[modes_file] if modes_file in files and key not in root_modes else root_modes
        if value:
            table[key] = value
        else:
            table.pop(key, None)
    if root_modes:
        root["modes"] = root_modes
    changed = {name: data for name, data in after.items() if data != before[name]}
    return {**files, **{name: json.dumps(data, indent=2, ensure_ascii=False) + "\n" for name, data in changed.items()}}


def _named(files: Mapping[str, str], wanted: str) -> str:
    return next((name for name in files if name.lower() == wanted), wanted)


def _object(text: str) -> dict[str, Any]:
    data = json.loads(text.removeprefix("\ufeff"))
    return data if isinstance(data, dict) else {}

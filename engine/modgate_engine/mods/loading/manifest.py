"""Reading a mod's folder: `plugin.json`, `hooks.json` and the options that `register` gets."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from modgate_engine.mods.errors import ModError
from modgate_engine.mods.types import (
    Object,
    Value,
)

PLUGIN_FILE = ".claude-plugin/plugin.json"
HOOKS_FILE = "hooks/hooks.json"
MAX_FILE_BYTES = 2**20

# Both files belong to Claude Code, which gives them keys that are not about mods. So unknown keys pass here.


class OptionField(BaseModel):
    type: Literal["string", "number", "boolean", "directory", "file"]
    title: Value = None
    description: Value = None
    default: Value = None
    sensitive: bool = False
    required: bool = False
    multiple: bool = False
    options: list[Value] | None = None
    min: float | None = None
    max: float | None = None


class SettingsHook(BaseModel):
    type: str
    command: str = ""
    args: list[str] | None = None
    timeout: float = Field(60, gt=0)


class SettingsHookGroup(BaseModel):
    matcher: str = ""
    hooks: list[SettingsHook]


class _PluginFile(BaseModel):
    name: str = Field(pattern=r"^[^\s/\\\x00-\x1f\x7f-\x9f]{1,128}$")
    version: str = ""
    description: str = ""
    types: str = ""
    user_config: dict[str, OptionField] = Field({}, alias="userConfig")
    hooks: Value = None
    """Further hooks files, as one path or a list."""


class _HooksFile(BaseModel):
    modules: list[str] = []
    hooks: dict[str, list[SettingsHookGroup]] = {}


@dataclass(frozen=True)
class Manifest:
    name: str
    version: str
    description: str
    root: Path
    module: str
    """The hooks module, relative to `root`."""
    types: str
    fields: Mapping[str, OptionField]
    settings_hooks: Mapping[str, list[SettingsHookGroup]]
    hooks_files: tuple[str, ...]

    def options(self, stored: Mapping[str, Value]) -> Object:
        """What `register` gets: stored values over defaults. Raises ModError on a missing or unfit value."""
        declared = {key: self._option(key, field, stored.get(key)) for key, field in self.fields.items()}
        return declared | {key: value for key, value in stored.items() if key not in declared}

    def _option(self, key: str, field: OptionField, value: Value) -> Value:
        parts = value if field.multiple and isinstance(value, list) else [value]
        if value is None or (field.options is not None and any(part not in field.options for part in parts)):
            if field.default is None and field.required:
                raise ModError(f"{self.name} needs the option {key}. Set it under [mods.options.{self.name}].")
            return "" if field.default is None else field.default
        for part in parts:
            if problem := _misfit(field, part):
                raise ModError(f"The option {key} of {self.name} {problem}. Correct it in [mods.options.{self.name}].")
        return value


def misfit(field: OptionField, value: Value) -> str:
    """Why the option cannot take this value, as in "must be a number". Empty if it can."""
    parts = value if field.multiple and isinstance(value, list) else [value]
    if field.options is not None and any(part not in field.options for part in parts):
        return f"must be one of {', '.join(map(str, field.options))}"
    return next(filter(None, (_misfit(field, part) for part in parts)), "")


def _misfit(field: OptionField, value: Value) -> str:
    kinds = {"number": (int, float), "boolean": (bool,)}.get(field.type, (str,))
    if type(value) not in kinds:
        return f"must be a {field.type}"
    if field.type == "number" and field.min is not None and value < field.min:
        return f"must be at least {field.min:g}"
    if field.type == "number" and field.max is not None and value > field.max:
        return f"must be at most {field.max:g}"
    return ""


def read_mod(folder: Path | str) -> Manifest:
    """Read a mod's JSON files, running nothing. Raises ModError if the folder is no mod."""
    root = Path(os.path.realpath(folder))
    if not root.is_dir():
        raise ModError(f"{folder} is not a folder. A mod is a folder that holds {PLUGIN_FILE} and {HOOKS_FILE}.")
    plugin = _read_json(root, PLUGIN_FILE, _PluginFile)
    files = {name: _read_json(root, name, _HooksFile) for name in _hooks_files(root, plugin)}
    modules = [(name, module) for name, file in files.items() for module in file.modules]
    if len(modules) != 1:
        raise _needs_one_module(root / next(reversed(files)))
    name, given = modules[0]
    module = os.path.normpath(os.path.join(os.path.dirname(name), given))
    if os.path.isabs(module) or module.startswith("../") or not os.path.isfile(root / module):
        raise ModError(f"{root / name} names the module {given}, which is no file in the mod.")
    hooks: dict[str, list[SettingsHookGroup]] = {}
    for file in files.values():
        for event, groups in file.hooks.items():
            hooks.setdefault(event, []).extend(groups)
    about = plugin.name, plugin.version, plugin.description
    return Manifest(*about, root, module, plugin.types, plugin.user_config, hooks, tuple(files))


def _hooks_files(root: Path, plugin: _PluginFile) -> list[str]:
    """The files that the manifest names count besides the usual one, as in Claude Code."""
    given = plugin.hooks if isinstance(plugin.hooks, list) else [plugin.hooks]
    named = [os.path.normpath(path) for path in given if isinstance(path, str) and "\0" not in path]
    return named if named and not (root / HOOKS_FILE).exists() else [HOOKS_FILE, *named]


def _needs_one_module(path: Path) -> ModError:
    return ModError(f'{path} must name exactly one module: {{"modules": ["./register.ts"]}}.')


def read_text(root: Path, name: str) -> str:
    """One of a mod's files. Raises ModError if it is too large or lies outside the mod, through a link too."""
    path = Path(os.path.realpath(root / name))
    if not path.is_relative_to(root):
        raise ModError(f"{name} leads outside the mod's folder. Copy the file into it.")
    try:
        if not path.is_file():
            raise ModError(f"{root} is no mod: it has no {name}.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ModError(f"{name} is larger than 1 MiB. Split it.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ModError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ModError(f"{path} is not UTF-8. Save it as UTF-8.") from None


_File = TypeVar("_File", bound=BaseModel)


def _read_json(root: Path, name: str, model: type[_File]) -> _File:
    try:
        return model.model_validate_json(read_text(root, name))
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("modules",):
            raise _needs_one_module(root / name) from None
        if first["loc"] == ("name",):
            raise ModError(f"{root / name} needs a name, with no space or slash in it.") from None
        place = ".".join(map(str, first["loc"]))
        raise ModError(f"{root / name}: {place}{': ' if place else ''}{first['msg']}.") from None

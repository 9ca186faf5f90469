"""A pack: Rego modules and their data, named by digest."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from modgate_engine.controls import DATA_VERSION, FILE_NAME
from modgate_engine.errors import PolicyError
from modgate_policy import CONTROLS_MODULE, DECISION_MODULE, PACK_DIR

if TYPE_CHECKING:
    from modgate_engine.controls.lists import Check

FORMAT_VERSION = 1
MAX_FILES = 2000
MAX_BYTES = 16 * 2**20
SUFFIXES = (".rego", ".json", ".jsonl", ".toml", ".yaml", ".yml")
DECISION_FILE = "modgate/decision.rego"
RAISED_FILE = "modgate/raised.rego"
CONTROLS_FILE = "modgate/controls.rego"

_RULE_PACKAGE = re.compile(r"^\s*package\s+(modgate\.rules(?:[.\[][^\s#]*)?)(?=[\s#]|$)", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Pack:
    """Make one with `load`, `of` or `default`. None of them checks the Rego: a `Gate` does."""

    files: Mapping[str, str]
    """What the author wrote, by relative path, tests included."""
    modules: Mapping[str, str]
    """What is compiled: the author's modules less the tests, those that make the decision, and the controls'."""
    data: Mapping[str, Any]

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Pack":
        """Read a folder laid out as an OPA bundle. Raises PolicyError."""
        root = Path(folder)
        if not root.is_dir():
            raise PolicyError(f"{root} is not a folder. Make one with `modgate policy new`.")
        files: dict[str, str] = {}
        size = 0
        for path in source_paths(root):
            name = Path(path).relative_to(root).as_posix()
            try:
                size += os.stat(path).st_size
                if size > MAX_BYTES:
                    raise PolicyError(f"{name}: the pack is larger than {MAX_BYTES // 2**20} MiB")
                files[name] = Path(path).read_text(encoding="utf-8-sig")
            except OSError as error:
                raise PolicyError(f"{name}: cannot be read: {error.strerror}") from None
            except UnicodeDecodeError:
                raise PolicyError(f"{name}: is not UTF-8 text; save it as UTF-8") from None
        return cls.of(files)

    @classmethod
    def of(cls, files: Mapping[str, str]) -> "Pack":
        """Make a pack from texts by relative path. Raises PolicyError."""
        sources = {
            name: text.removeprefix("\ufeff").replace("\r\n", "\n")
            for name, text in sorted(files.items())
            if name not in (DECISION_FILE, RAISED_FILE)
        }
        rules = {name: text for name, text in sources.items() if _is_rule_module(name)}
        data = _merged_data(sources)
        if controls := {name: text for name, text in sources.items() if _is_controls(name)}:
            from modgate_engine.controls.data import controls_data  # Slow to import, and most packs have none.

            if "controls" in data:
                raise PolicyError(f"{min(controls)}:1: a data.json sets `controls` too; rename that key")
            if (compiled := controls_data(controls))["checks"]:
                data["controls"] = compiled
                rules[CONTROLS_FILE] = CONTROLS_MODULE.read_text(encoding="utf-8")
        made = {DECISION_FILE: DECISION_MODULE.read_text(encoding="utf-8"), RAISED_FILE: _raised_module(rules)}
        return cls(sources, rules | made, data)

    @classmethod
    @cache
    def default(cls) -> "Pack":
        return cls.load(PACK_DIR)

    @classmethod
    def built(cls, modules: Mapping[str, str], data: Mapping[str, Any]) -> "Pack":
        """Take the `modules` and `data` of an earlier pack as they are, so that its digest holds in any release."""
        written = {name: text for name, text in modules.items() if name not in (DECISION_FILE, RAISED_FILE)}
        return cls({**written, "data.json": json.dumps(data, ensure_ascii=False)}, dict(modules), data)

    @classmethod
    def from_json(cls, text: str) -> "Pack":
        try:
            stored = json.loads(text)
            if stored["version"] != FORMAT_VERSION:
                raise PolicyError(f"the stored pack has format {stored['version']}; upgrade modgate to read it")
            return cls.built(stored["modules"], stored["data"])
        except (ValueError, KeyError, TypeError, AttributeError):
            raise PolicyError("the stored pack is damaged") from None

    def to_json(self) -> str:
        stored = {"version": FORMAT_VERSION, "modules": self.modules, "data": self.data}
        return json.dumps(stored, sort_keys=True, separators=(",", ":"))

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of `to_json()`."""
        return hashlib.sha256(self.to_json().encode()).hexdigest()

    @property
    def controls(self) -> "list[Check]":
        """The checks that its `controls.toml` files gave. Those of another version are data like any other."""
        data = self.data.get("controls") if CONTROLS_FILE in self.modules else None
        return data["checks"] if isinstance(data, dict) and data.get("version") == DATA_VERSION else []

    def with_default(self) -> "Pack":
        """This pack and the default pack as one. Where both set a value in their data, this pack's holds."""
        default = Pack.default()
        files = {f"default/{name}": text for name, text in default.files.items() if _is_rule_module(name)}
        # The author's data files stay as they were written, so that a fault in one is named by its own line.
        joined = Pack.of(files | dict(self.files))
        return Pack(joined.files, joined.modules, _overlaid(default.data, joined.data))


def source_paths(folder: str | os.PathLike[str]) -> list[str]:
    """The files that `Pack.load` reads; none if the folder is missing."""
    paths = []
    for path in _walk(os.fspath(folder), set()):
        paths.append(path)
        if len(paths) > MAX_FILES:
            raise PolicyError(f"{folder} holds more than {MAX_FILES} policy files")
    return sorted(paths)


def rule_package(source: str) -> str | None:
    """The package in which the gate looks for a module's findings, as it is written."""
    found = _RULE_PACKAGE.search(source)
    return found[1] if found else None


def _walk(folder: str, seen: set[tuple[int, int]]) -> Iterator[str]:
    try:
        status = os.stat(folder)
        entries = list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        if os.path.islink(folder):
            raise PolicyError(f"{folder}: is a link to no folder; mend it or remove it") from None
        return
    except OSError as error:
        raise PolicyError(f"{folder}: cannot be read: {error.strerror}") from None
    is_mod = any(entry.name == ".claude-plugin" for entry in entries)
    if (status.st_dev, status.st_ino) in seen or (is_mod and seen):
        return
    seen.add((status.st_dev, status.st_ino))
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if entry.is_symlink() and not os.path.exists(entry.path):
            yield entry.path  # A broken link may have led to rules, so reading it is an error.
        elif entry.is_dir():
            yield from _walk(entry.path, seen)
        elif entry.name.lower().endswith(SUFFIXES) and entry.is_file():  # A pipe or a device would hang the reader.
            yield entry.path


def _is_rule_module(name: str) -> bool:
    return name.lower().endswith(".rego") and not name.lower().endswith("_test.rego")


def _is_controls(name: str) -> bool:
    return PurePosixPath(name.lower()).name == FILE_NAME


def _is_data(name: str) -> bool:
    return PurePosixPath(name.lower()).name in ("data.json", "data.yaml", "data.yml")


def _raised_module(rules: Mapping[str, str]) -> str:
    """Name each set outright: walking `data.modgate.rules` would evaluate every helper, and miss nested packages."""
    lines = ["package modgate.raised"]
    for effect in ("deny", "ask", "warn"):
        defines = re.compile(rf"^\s*{effect}\b", re.MULTILINE)
        packages = {name for text in rules.values() if defines.search(text) and (name := rule_package(text))}
        lines += [
            f"{effect} contains found if {{\n\tsome found in data.{name}.{effect}\n}}" for name in sorted(packages)
        ]
        if not packages:
            lines.append(f"{effect} := set()")
    return "\n\n".join(lines) + "\n"


def _merged_data(sources: Mapping[str, str]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for name, text in sources.items():
        if not _is_data(name):
            continue
        if not name.lower().endswith(".json"):
            raise PolicyError(f"{name}:1: YAML data is not read; save it as data.json")
        try:
            value = json.loads(text)
        except json.JSONDecodeError as error:
            raise PolicyError(f"{name}:{error.lineno}: is not JSON: {error.msg}") from None
        except RecursionError:
            raise PolicyError(f"{name}:1: is nested too deeply") from None
        for key in reversed(PurePosixPath(name).parent.parts):
            value = {key: value}
        _merge(data, value, name, "data")
    return data


def _merge(into: Any, value: Any, name: str, place: str) -> None:
    if not isinstance(into, dict) or not isinstance(value, dict):
        raise PolicyError(f"{name}:1: {place} must be an object here, or be set in one file only")
    for key, item in value.items():
        if key in into:
            _merge(into[key], item, name, f"{place}.{key}")
        else:
            into[key] = item


def _overlaid(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _overlaid(under.get(key), value) for key, value in over.items()}
    return over

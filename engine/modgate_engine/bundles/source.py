"""What an author publishes: a pack's files and, under `mods/`, the organisation's mods."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from modgate_engine.bundles.archive import MAX_ENTRIES, MAX_UNPACKED_BYTES, BundleError, check_path
from modgate_engine.bundles.bundle import Content, Mod, ModFile
from modgate_engine.errors import PolicyError
from modgate_engine.rego.pack import MAX_BYTES, MAX_FILES, SUFFIXES, Pack

SETTINGS_FILE = "bundle.toml"
_ALLOWED_MODS = "modgate_allowed_mods"
"""Where the list lies in the pack's data. It travels there so that a device of an earlier release takes the bundle."""
_ALLOWED_ENTRY = re.compile(r"[^\s@]+(@[0-9a-f]{12,64})?")


def allowed_mods(pack: Pack) -> list[str] | None:
    """The only mods that may load besides the bundle's own, each `NAME` or `NAME@DIGEST`. None if any may."""
    listed = pack.data.get(_ALLOWED_MODS)
    return list(map(str, listed["mods"])) if listed else None


class Source(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    files: dict[str, str] = {}
    """By relative path, tests included."""
    include_default: bool = True
    mods: dict[str, Mod] = {}
    """By folder name. `bundle.toml`, among the files, says which are required."""

    @classmethod
    def load(cls, folder: Path, *, include_default: bool = True) -> "Source":
        files = dict(Pack.load(folder).files)
        mods = {mark.parent.name: _read_mod(mark.parent) for mark in sorted(folder.glob("mods/*/.claude-plugin"))}
        return cls(files=files, include_default=include_default, mods=mods)

    def pack(self) -> Pack:
        """Raises PolicyError. The Rego is not checked here."""
        if len(self.files) > MAX_FILES or sum(map(len, self.files.values())) > MAX_BYTES:
            raise PolicyError(f"a pack holds at most {MAX_FILES} files and {MAX_BYTES >> 20} MiB")
        for name in self.files:
            try:
                check_path(name)
            except BundleError as error:
                raise PolicyError(str(error)) from None
            if not name.lower().endswith(SUFFIXES):
                raise PolicyError(f"{name}:1: a policy file's name ends in one of {', '.join(SUFFIXES)}")
        allowed = self._settings().get("allowed_mods")
        made = {} if allowed is None else {f"{_ALLOWED_MODS}/data.json": json.dumps({"mods": allowed})}
        own = Pack.of(self.files | made)
        return own.with_default() if self.include_default else own

    def content(self) -> Content:
        pack, required = self.pack(), self._required()
        mods = {name: mod.model_copy(update={"required": name in required}) for name, mod in self.mods.items()}
        return Content(pack, mods)

    def _settings(self) -> dict[str, list[str]]:
        try:
            settings = tomllib.loads(self.files.get(SETTINGS_FILE, "").removeprefix("\ufeff"))
        except tomllib.TOMLDecodeError as error:
            raise PolicyError(f"{SETTINGS_FILE}:1: is not TOML: {error}") from None
        for key, names in settings.items():
            if key not in ("required_mods", "allowed_mods") or not isinstance(names, list):
                raise PolicyError(
                    f'{SETTINGS_FILE}:1: its only settings are `required_mods` and `allowed_mods`, each ["NAME", ...]'
                )
        for entry in settings.get("allowed_mods", ()):
            if not isinstance(entry, str) or not _ALLOWED_ENTRY.fullmatch(entry):
                raise PolicyError(f"{SETTINGS_FILE}:1: allows {entry!r}, which is neither NAME nor NAME@DIGEST")
        return settings

    def _required(self) -> list[str]:
        required = self._settings().get("required_mods", [])
        for name in required:
            if not isinstance(name, str) or name not in self.mods:
                raise PolicyError(f"{SETTINGS_FILE}:1: requires {name!r}, but there is no mod in mods/{name}")
        return required


def _read_mod(folder: Path) -> Mod:
    files: dict[str, ModFile] = {}
    size = 0
    try:
        for path in _mod_paths(folder):
            size += path.stat().st_size
            if size > MAX_UNPACKED_BYTES or len(files) >= MAX_ENTRIES:
                raise BundleError(f"{folder} holds more than {MAX_UNPACKED_BYTES >> 20} MiB or {MAX_ENTRIES} files")
            executable = bool(path.stat().st_mode & 0o100)
            files[path.relative_to(folder).as_posix()] = ModFile(content=path.read_bytes(), executable=executable)
    except OSError as error:
        raise BundleError(f"{error.filename} cannot be read: {error.strerror}") from None
    return Mod(files=files)


def _mod_paths(folder: Path) -> Iterator[Path]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        # A bundle goes to every device, and an author's `.env` or `.git` must not go with it.
        if entry.name in (".git", ".DS_Store", ".env") or entry.name.startswith(".env."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _mod_paths(Path(entry.path))
        elif entry.is_file(follow_symlinks=False):
            yield Path(entry.path)
        else:
            raise BundleError(f"{entry.path} is a link or a special file; a bundle carries only plain files")

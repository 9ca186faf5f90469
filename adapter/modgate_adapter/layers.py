"""The user's and the projects' layers, as they are on disk at this call."""

import contextlib
import hashlib
import os
import threading
from dataclasses import dataclass
from pathlib import Path

from modgate_adapter.home import Home
from modgate_adapter.stored import StateFile, Watched, stamp
from modgate_engine.contained import compile_apart
from modgate_engine.errors import ModgateError, PolicyError
from modgate_engine.files import write_atomically
from modgate_engine.rego.pack import Pack, source_paths

PROJECT_LAYER = ".modgate/policy"


class TrustedProjects(StateFile):
    projects: list[str] = []  # noqa: RUF012 (pydantic copies it)


@dataclass(frozen=True)
class Loaded:
    pack: Pack | None = None
    problem: str = ""
    """Why the folder as it is now does not load, while `pack`, its last good version, holds."""


def set_trust(home: Home, project: Path, trusted: bool = True) -> None:
    """Let the project's layer run, as it is now and as it is edited later; or stop it from running."""
    root = os.path.realpath(project)
    with TrustedProjects.editing(_trust_file(home)) as stored:
        stored.projects = sorted({*stored.projects, root} if trusted else {*stored.projects} - {root})


class Layers:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._trusted = Watched(_trust_file(home), TrustedProjects.read)
        self._folders: dict[str, _Folder] = {}

    def user(self) -> Loaded:
        """Raises PolicyError if the layer does not load and never has."""
        return self._load(str(self._home.policy))

    def project(self, root: str | None) -> Loaded:
        return self._load(f"{root}/{PROJECT_LAYER}") if root else Loaded()

    def find_project(self, cwd: str) -> tuple[str | None, str | None]:
        """The nearest trusted project with a layer at or above `cwd`, and the nearest untrusted one below that.

        Git's roots play no part, or `git init` in a subfolder would shed the layer.
        """
        folder, untrusted = os.path.realpath(cwd), None
        while folder != "/":
            layer = f"{folder}/{PROJECT_LAYER}"
            if _may_be_there(layer) and os.path.realpath(layer) != os.path.realpath(self._home.policy):
                if folder in self._trusted.get().projects:
                    return folder, untrusted
                untrusted = untrusted or (folder if os.path.isdir(layer) else None)
            folder = os.path.dirname(folder)
        return None, untrusted

    def _load(self, path: str) -> Loaded:
        if path not in self._folders:
            name = hashlib.sha256(os.fsencode(path)).hexdigest()[:32]
            self._folders.setdefault(path, _Folder(path, self._home.state / "last-good" / f"{name}.json"))
        return self._folders[path].current()


class _Folder:
    def __init__(self, path: str, last_good: Path) -> None:
        self._path, self._last_good = path, last_good
        self._lock = threading.Lock()
        self._stamps: object = None
        self._loaded = Loaded()

    def current(self) -> Loaded:
        with self._lock:
            stamps: object
            try:
                stamps = [(path, stamp(path)) for path in source_paths(self._path)]
            except PolicyError as error:
                stamps = str(error)
            if stamps != self._stamps:
                self._loaded, self._stamps = (self._reload() if stamps else self._forget()), stamps
            if self._loaded.problem and not self._loaded.pack:
                raise PolicyError(self._loaded.problem)
            return self._loaded

    def _reload(self) -> Loaded:
        good = self._loaded.pack or self._stored()
        try:
            pack = Pack.load(self._path)
            if good is None or pack.digest != good.digest:
                compile_apart(pack)
                # Without the copy, a broken edit blocks calls after a restart, which is safe.
                with contextlib.suppress(ModgateError):
                    write_atomically(self._last_good, pack.to_json())
        except PolicyError as error:
            holds = ", so its last good version holds" if good else ""
            return Loaded(good, f"The policy in {self._path} does not load{holds}:\n{error}")
        return Loaded(pack)

    def _stored(self) -> Pack | None:
        try:
            return Pack.from_json(self._last_good.read_text(encoding="utf-8", errors="replace"))
        except (OSError, PolicyError):
            return None

    def _forget(self) -> Loaded:
        with contextlib.suppress(OSError):
            self._last_good.unlink()
        return Loaded()


def _may_be_there(layer: str) -> bool:
    """A layer that cannot be looked at has not been removed: its last good version holds."""
    try:
        os.lstat(layer)
    except PermissionError:
        return True
    except OSError:
        return False
    return True


def _trust_file(home: Home) -> Path:
    return home.state / "trusted.json"

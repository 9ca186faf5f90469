"""The user's and the projects' layers, as they are on disk at this call."""

import contextlib
import hashlib
import os
import threading
from dataclasses import dataclass
from pathlib import Path

from modgate_adapter.state.home import Home
from modgate_adapter.state.stored import StateFile, Watched, stamp
from modgate_engine.errors import ModgateError, PolicyError
from modgate_engine.events import Event
from modgate_engine.files import write_atomically
from modgate_engine.gate.contained import compile_apart
from modgate_engine.rego.pack import Pack, source_paths

PROJECT_LAYER = ".modgate/policy"


class TrustedProjects(StateFile):
    projects: list[str] = []  # noqa: RUF012 (pydantic copies it)


@dataclass(frozen=True)
class Loaded:
    pack: Pack | None = None
    problem: str = ""
    """Why the folder does not load as it is now. If this is set, `pack` is the last version that did load."""


def set_trust(home: Home, project: Path, trusted: bool = True) -> None:
    """Let the project's layer run in all its worktrees, now and as it is edited later; or stop it from running."""
    root = os.path.realpath(project)
    with TrustedProjects.editing(_trust_file(home)) as stored:
        stored.projects = sorted({*stored.projects, root} if trusted else {*stored.projects} - {root})


class Layers:
    def __init__(self, home: Home, *, read_only: bool = False) -> None:
        self._home, self._read_only = home, read_only
        self._trusted = Watched(_trust_file(home), TrustedProjects.read)
        self._folders: dict[str, _Folder] = {}

    def user(self) -> Loaded:
        """Raises PolicyError if the layer does not load and never has."""
        return self._load(str(self._home.policy))

    def project(self, root: str | None) -> Loaded:
        return self._load(f"{root}/{PROJECT_LAYER}") if root else Loaded()

    def for_call(self, event: Event) -> tuple[str | None, str | None]:
        """Like `find_project`, except that a session which has left its project keeps that project's layer."""
        trusted, untrusted = self.find_project(event.project) if event.project else (None, None)
        if trusted and not f"{os.path.realpath(event.cwd)}/".startswith(f"{trusted}/"):
            return trusted, untrusted
        return self.find_project(event.cwd)

    def find_project(self, cwd: str) -> tuple[str | None, str | None]:
        """Search upwards from `cwd` for projects that have a layer. Returns a trusted one and an untrusted one.

        The search ends at the first trusted project. The untrusted one is the first that it passed on the way.
        It does not stop at a git repository's root, because `git init` in a subfolder would then escape the layer.
        """
        folder, untrusted = os.path.realpath(cwd), None
        while folder != "/":
            layer = f"{folder}/{PROJECT_LAYER}"
            if _may_be_there(layer) and os.path.realpath(layer) != os.path.realpath(self._home.policy):
                if self._is_trusted(folder):
                    return folder, untrusted
                untrusted = untrusted or (folder if os.path.isdir(layer) else None)
            folder = os.path.dirname(folder)
        return None, untrusted

    def _is_trusted(self, folder: str) -> bool:
        trusted = self._trusted.get().projects
        if folder in trusted:
            return True
        place = _place_in_repository(folder)
        return place is not None and place in map(_place_in_repository, trusted)

    def _load(self, path: str) -> Loaded:
        if path not in self._folders:
            name = hashlib.sha256(os.fsencode(path)).hexdigest()[:32]
            last_good = self._home.state / "last-good" / f"{name}.json"
            self._folders.setdefault(path, _Folder(path, last_good, self._read_only))
        return self._folders[path].current()


class _Folder:
    def __init__(self, path: str, last_good: Path, read_only: bool) -> None:
        self._path, self._last_good, self._read_only = path, last_good, read_only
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
                    if not self._read_only:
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
            if not self._read_only:
                self._last_good.unlink()
        return Loaded()


def _place_in_repository(folder: str) -> tuple[Path, Path] | None:
    """The git folder that all of a repository's worktrees share, and this folder's path inside its own worktree."""
    for top in (Path(folder), *Path(folder).parents):
        marker, inside = top / ".git", Path(folder).relative_to(top)
        if os.path.isdir(marker) and not os.path.islink(marker):
            return marker, inside
        if os.path.lexists(marker):
            own = _pointed_to(marker)
            # Anyone can write a `.git` file, so the repository must name this worktree too.
            is_worktree = own and own.parent.name == "worktrees" and _pointed_to(own / "gitdir") == marker
            return (own.parents[1], inside) if own and is_worktree else None
    return None


def _pointed_to(pointer: Path) -> Path | None:
    if not os.path.isfile(pointer):
        return None
    try:
        with pointer.open(encoding="utf-8") as file:
            return Path(os.path.realpath(pointer.parent / file.readline(4096).removeprefix("gitdir:").strip()))
    except (OSError, ValueError):
        return None


def _may_be_there(layer: str) -> bool:
    """Whether the layer's folder may exist. If permission is denied it may, so its last good version stays in force."""
    try:
        os.lstat(layer)
    except PermissionError:
        return True
    except OSError:
        return False
    return True


def _trust_file(home: Home) -> Path:
    return home.state / "trusted.json"

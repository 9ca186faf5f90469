"""A mod's files: copied without links, and digested."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from modgate_engine.errors import InputError

MAX_FILES = 10_000
MAX_BYTES = 128 * 2**20
MAX_DEPTH = 64

_LEFT_OUT = frozenset({".git", ".DS_Store", "__pycache__"})
"""Looking at a folder, or running a script in it, makes the last two."""


def copy_files(source: Path, target: Path, within: Path) -> None:
    """A link becomes a copy of what it leads to, which must lie `within` the repository."""
    target.mkdir()
    for name, path in _entries(source, within):
        if path.is_dir():
            (target / name).mkdir()
        else:
            shutil.copyfile(path, target / name)
            (target / name).chmod(0o755 if _is_program(path) else 0o644)


def digest(folder: Path) -> str:
    """SHA-256 over each file's own SHA-256, mode and name, in order of name. Raises InputError and OSError."""
    whole = hashlib.sha256()
    for name, path in _entries(folder, within=None):
        if not path.is_dir():
            with path.open("rb") as file:
                own = hashlib.file_digest(file, "sha256").hexdigest()
            whole.update(os.fsencode(f"{own} {'755' if _is_program(path) else '644'} {name}\0"))
    return whole.hexdigest()


def _entries(root: Path, within: Path | None) -> Iterator[tuple[str, Path]]:
    size = 0
    for count, (name, path) in enumerate(_walk(root, (), within), 1):
        size += path.stat().st_size if path.is_file() else 0
        if count > MAX_FILES or size > MAX_BYTES:
            raise InputError(f"The mod holds over {MAX_FILES:,} files or {MAX_BYTES >> 20} MiB.")
        yield name, path


def _walk(folder: Path, above: tuple[str, ...], within: Path | None) -> Iterator[tuple[str, Path]]:
    if len(above) > MAX_DEPTH:
        raise InputError(f"The mod's folders are over {MAX_DEPTH} deep.")
    for child in sorted(set(os.listdir(folder)) - _LEFT_OUT):
        name, path = "/".join([*above, child]), folder / child
        if path.is_symlink():
            path = Path(os.path.realpath(path))
            is_inside = within is not None and path.is_relative_to(within)
            if not is_inside or folder.is_relative_to(path) or ".git" in path.parts:
                raise InputError(f"{name} is a link that leads out of the mod's repository, or in a circle.")
        if not (path.is_file() or path.is_dir()):
            raise InputError(f"{name} is no ordinary file, or is a link to none.")
        yield name, path
        if path.is_dir():
            yield from _walk(path, (*above, child), within)


def _is_program(path: Path) -> bool:
    return bool(path.stat().st_mode & stat.S_IXUSR)

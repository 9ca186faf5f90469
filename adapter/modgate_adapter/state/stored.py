"""Small state files: read again only when they change, and versioned."""

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from modgate_engine.errors import InputError
from modgate_engine.files import write_atomically

T = TypeVar("T")
Stamp = tuple[int, ...] | None

TICK_NANOSECONDS = 20_000_000


def stamp(path: str | Path) -> Stamp:
    """Differs after any change to the file. None if there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    now = time.time_ns()
    # File times move in ticks, so a file that changed just now can change again and look the same.
    unsettled = now if 0 <= now - status.st_ctime_ns < TICK_NANOSECONDS else 0
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, unsettled


class Watched(Generic[T]):
    """The value read from a file, for the price of a `stat` while the file stays the same."""

    def __init__(self, path: Path, read: Callable[[Path], T]) -> None:
        self._path, self._read = path, read
        self._cached: tuple[Stamp, T] | None = None

    def get(self) -> T:
        cached, current = self._cached, stamp(self._path)
        if cached is None or cached[0] != current:
            cached = self._cached = current, self._read(self._path)
        return cached[1]


class StateFile(BaseModel):
    """A JSON file that modgate alone writes. A missing file reads as the defaults."""

    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except ValidationError:
            raise InputError(f"{path} is damaged or from a newer modgate. Upgrade, or move it aside.") from None

    @classmethod
    @contextlib.contextmanager
    def editing(cls, path: Path) -> Iterator[Self]:
        """Read, change and write, while other editors wait."""
        with locked(path.parent):
            value = cls.read(path)
            yield value
            write_atomically(path, value.model_dump_json(indent=2) + "\n")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)

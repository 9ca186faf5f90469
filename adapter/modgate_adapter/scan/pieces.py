"""Cuts transcripts into pieces that any core can read alone, and reads a piece's lines."""

import contextlib
import io
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import zstandard

from modgate_adapter.hosts.past.base import Archive

PIECE_BYTES = 2**21
LONGEST_LINE = 2**26
"""A longer line counts as damaged."""

_COMPRESSED = (".zst", ".zstd")
_TO_THE_END = 2**62


class Piece(NamedTuple):
    host: str
    path: Path
    size: int
    """The bytes of the file that it stands for."""
    start: int = 0
    end: int = _TO_THE_END
    """A piece has the lines that start between these offsets, or a database's rows between these ids."""


def pieces_of(archive: Archive, path: Path) -> Iterator[Piece]:
    """Raises OSError or sqlite3.Error."""
    size, host = path.stat().st_size, archive.host.name
    length, count = size, -(-size // PIECE_BYTES) or 1
    if archive.query:
        with _database(path) as database:
            length = database.execute(f"SELECT max(rowid) FROM {archive.table}").fetchone()[0] or 0
    elif path.suffix != ".jsonl" or not archive.is_divisible:
        count = 1
    for number in range(count):
        end = length * (number + 1) // count if number + 1 < count else _TO_THE_END
        yield Piece(host, path, size // count, length * number // count, end)


def lines_of(archive: Archive, piece: Piece) -> Iterator[bytes | None]:
    """None stands for a line that cannot be had. Raises OSError or sqlite3.Error."""
    if archive.query:
        with _database(piece.path) as database:
            yield from (row[0] for row in database.execute(archive.query, (piece.start, piece.end)))
        return
    with piece.path.open("rb") as file:
        if piece.path.suffix == ".json":
            yield file.read() if piece.size < LONGEST_LINE else None
        elif piece.path.suffix in _COMPRESSED:
            yield from _unpacked_lines(file)
        else:
            if piece.start:
                file.seek(piece.start - 1)
                _skip_line(file)
            while file.tell() < piece.end and (line := _next_line(file)) != b"":
                yield line


def _unpacked_lines(file: IO[bytes]) -> Iterator[bytes | None]:
    unpacked = io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))
    try:
        yield from iter(lambda: _next_line(unpacked), b"")
    except zstandard.ZstdError:
        yield None


def _next_line(file: IO[bytes]) -> bytes | None:
    line = file.readline(LONGEST_LINE)
    if len(line) < LONGEST_LINE or line.endswith(b"\n"):
        return line
    _skip_line(file)
    return None


def _skip_line(file: IO[bytes]) -> None:
    while (part := file.readline(PIECE_BYTES)) and not part.endswith(b"\n"):
        pass


def _database(path: Path) -> contextlib.closing[sqlite3.Connection]:
    # Even a reader would create the write-ahead log's files, unless it is told that nobody is writing.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    database = sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)
    database.text_factory = bytes
    return contextlib.closing(database)

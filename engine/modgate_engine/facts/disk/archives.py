"""The names in an archive, for what unpacking it would write over."""

import lzma
import os
import tarfile
import time
import zipfile
import zlib

from modgate_engine.facts import limits

_SECONDS = 0.5


def members(archive: str) -> list[str] | None:
    """Its files. None if it is missing, of another format, or too large to go through quickly."""
    if not os.path.isfile(archive):
        return None
    try:
        if zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as zipped:
                return [name for name in zipped.namelist() if not name.endswith("/")]
        if os.path.getsize(archive) > limits.LISTED_ARCHIVE_BYTES:
            return None
        names, deadline = [], time.monotonic() + _SECONDS
        with tarfile.open(archive) as packed:
            for member in packed:
                if time.monotonic() > deadline:
                    return None
                if not member.isdir():
                    names.append(member.name)
        return names
    except (OSError, EOFError, ValueError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError):
        return None

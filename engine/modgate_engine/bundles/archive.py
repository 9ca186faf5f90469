"""Files in a gzipped tar, in memory and within limits. Nothing here touches the disk."""

import gzip
import io
import tarfile
import zlib
from collections.abc import Mapping

from modgate_engine.errors import ModgateError

MAX_ARCHIVE_BYTES = 32 * 2**20
MAX_UNPACKED_BYTES = 64 * 2**20
MAX_ENTRIES = 5000
MAX_NAME_BYTES = 255


class BundleError(ModgateError):
    """A bundle is malformed, past a limit, or not one to take."""


class _PlainEntry(tarfile.TarInfo):
    """Refuses links, devices and extended headers before `tarfile` acts on them: some make it loop or recurse."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        if self.type not in (tarfile.REGTYPE, tarfile.AREGTYPE, tarfile.DIRTYPE) or self.size < 0:
            raise BundleError(f"its entry {self.name!r} is not a plain file")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def check_path(name: str) -> str:
    """Return `name` if it is a relative path that stays inside whatever folder it is joined to."""
    if not name.isprintable() or "\\" in name or {"", ".", ".."} & set(name.split("/")):
        raise BundleError(f"the path {name[:200]!r} leaves its folder or is not a plain relative path")
    if len(name.encode()) > MAX_NAME_BYTES:
        raise BundleError(f"the path {name[:200]!r} is longer than {MAX_NAME_BYTES} bytes")
    return name


def pack(files: Mapping[str, bytes]) -> bytes:
    """The same files always give the same bytes."""
    raw = io.BytesIO()
    with tarfile.open(fileobj=raw, mode="w", format=tarfile.USTAR_FORMAT, encoding="utf-8") as archive:
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(check_path(name))
            entry.size = len(content)
            try:
                archive.addfile(entry, io.BytesIO(content))
            except ValueError:
                raise BundleError(f"the path {name!r} is too long for a bundle; shorten it") from None
    packed = gzip.compress(raw.getvalue(), mtime=0)
    if raw.tell() > MAX_UNPACKED_BYTES or len(packed) > MAX_ARCHIVE_BYTES or len(files) > MAX_ENTRIES:
        raise BundleError(
            f"the bundle is past a limit: {MAX_ARCHIVE_BYTES >> 20} MiB packed, {MAX_UNPACKED_BYTES >> 20} MiB "
            f"unpacked, {MAX_ENTRIES} files"
        )
    return packed


def unpack(packed: bytes) -> dict[str, bytes]:
    if len(packed) > MAX_ARCHIVE_BYTES:
        raise BundleError(f"it is larger than {MAX_ARCHIVE_BYTES >> 20} MiB")
    try:
        inflater = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
        raw = inflater.decompress(packed, MAX_UNPACKED_BYTES + 1)
        if len(raw) > MAX_UNPACKED_BYTES:
            raise BundleError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")
        if not inflater.eof or inflater.unused_data:
            raise BundleError("it is cut short, or has bytes after its end")
        with tarfile.open(fileobj=io.BytesIO(raw), mode="r:", tarinfo=_PlainEntry, encoding="utf-8") as archive:
            return _files(archive, raw)
    except (zlib.error, tarfile.TarError, ValueError, OverflowError):
        raise BundleError("it is not a whole .tar.gz archive") from None


def _files(archive: tarfile.TarFile, raw: bytes) -> dict[str, bytes]:
    files = {}
    for count, entry in enumerate(archive, 1):
        if count > MAX_ENTRIES:
            raise BundleError(f"it holds more than {MAX_ENTRIES} files")
        if entry.isfile():
            name = check_path(entry.name.removeprefix("/"))  # OPA writes each name with a slash in front.
            if name in files:
                raise BundleError(f"it holds {name!r} twice")
            files[name] = raw[entry.offset_data : entry.offset_data + entry.size]
    return files

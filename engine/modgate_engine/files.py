"""Writing a file so that a crash leaves the old one or the new one."""

import contextlib
import os
import stat
import tempfile
from pathlib import Path

from modgate_engine.errors import ModgateError
from modgate_signing.disk import flush_to_disk


def write_atomically(path: Path, content: str | bytes, mode: int = 0o600) -> None:
    """Replace the file, through a link if it is one. An existing file keeps its mode; a new one gets `mode`."""
    target = Path(os.path.realpath(path))
    draft = None
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        with open(descriptor, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fchmod(descriptor, stat.S_IMODE(target.stat().st_mode) if target.exists() else mode)
            flush_to_disk(descriptor)
        os.replace(draft, target)
    except OSError as error:
        if draft:
            with contextlib.suppress(OSError):
                os.unlink(draft)
        raise ModgateError(
            f"Cannot write {path}: {error.strerror}. Check that its disk has room and that its folder is writable."
        ) from None

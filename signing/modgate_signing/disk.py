"""Making a written file safe from a power cut."""

import fcntl
import os


def flush_to_disk(descriptor: int) -> None:
    """On macOS `fsync` stops at the drive's cache, and only `F_FULLFSYNC` reaches the disk."""
    full_sync: int | None = getattr(fcntl, "F_FULLFSYNC", None)
    if full_sync is not None:
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError:
            pass  # Some file systems, such as network shares, offer only `fsync`.
    os.fsync(descriptor)

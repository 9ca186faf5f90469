"""One C++ allocator for regopy, RE2 and the standard library that they share.

On Linux regopy brings its own `new` and `delete`. If RE2 is loaded first, regopy never frees what the standard library
allocated for it, which is 30 to 120 KB a decision. If RE2 is loaded second, it can crash.
"""

import ctypes
import hashlib  # noqa: F401 (it must bind to Python's OpenSSL before regopy's is on offer)
import os
import sys


def share_regopys_allocator() -> None:
    """Call this before RE2 is imported, and only in a process of our own: it also exports regopy's OpenSSL."""
    if sys.platform == "linux" and not _is_loaded("libstdc++.so.6"):
        from regopy import rego_shared

        ctypes.CDLL(rego_shared.path, ctypes.RTLD_GLOBAL)


def _is_loaded(library: str) -> bool:
    try:
        ctypes.CDLL(library, os.RTLD_NOLOAD)
    except OSError:
        return False
    return True

"""Making regopy, RE2 and the C++ library agree on one allocator.

On Linux regopy brings its own `new` and `delete`. Left alone, it never frees what the C++ library allocated for it,
which is 30 to 120 KB a decision, and RE2 can crash if it is loaded second. The dynamic linker binds a library to the
first `new` that is loaded for the whole process, so either function here settles the matter.
"""

import contextlib
import ctypes
import hashlib  # noqa: F401 (it must bind to Python's OpenSSL before regopy's is on offer)
import os
import sys

_CXX_LIBRARY = "libstdc++.so.6"


def use_standard_allocator() -> None:
    """Call this before regopy is imported. It is safe in any process."""
    if sys.platform == "linux" and "regopy" not in sys.modules:
        with contextlib.suppress(OSError):  # Wheels for musl carry their own copy of the library.
            ctypes.CDLL(_CXX_LIBRARY, ctypes.RTLD_GLOBAL)


def use_regopys_allocator() -> None:
    """Decisions are about a tenth faster with this one. Call it before RE2 is imported.

    It also exports regopy's OpenSSL, so it is only for a process of our own.
    """
    if sys.platform == "linux" and not _is_loaded(_CXX_LIBRARY):
        from regopy import rego_shared

        ctypes.CDLL(rego_shared.path, ctypes.RTLD_GLOBAL)


def _is_loaded(library: str) -> bool:
    try:
        ctypes.CDLL(library, os.RTLD_NOLOAD)
    except OSError:
        return False
    return True

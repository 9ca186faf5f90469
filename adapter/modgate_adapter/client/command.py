"""The command that an agent runs for a hook."""

import os
import sys

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def python_client(python: str = sys.executable) -> list[str]:
    return [python, "-S", "-I", f"{_PACKAGE}/hook.py"]


def fastest_client(python: str = sys.executable) -> list[str]:
    """Follow it with HOST EVENT STATE HOME. The shell client depends on Linux's pipes and on /proc."""
    return ["/bin/sh", f"{_PACKAGE}/hook.sh", python] if sys.platform == "linux" else python_client(python)

"""The outside programs that tests need."""

import os
import shutil
import sys
from pathlib import Path

import pytest

IN_CI = bool(os.environ.get("CI"))
SEARCH_PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def needed(name):
    """Find a program. Without it the test is skipped by name, or fails in CI."""
    if found := shutil.which(name, path=SEARCH_PATH):
        return found
    return (pytest.fail if IN_CI else pytest.skip)(f"needs the program `{name}`")

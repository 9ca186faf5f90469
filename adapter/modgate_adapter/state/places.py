"""Where a user's state lives when no hook entry names it."""

import os
import pwd
import sys


def default_state(home: str) -> str:
    """The platform's data folder, whatever `XDG_DATA_HOME` says.

    A managed entry cannot trust the environment, and must still find the same state as the user's own commands.
    """
    return os.path.join(home, "Library/Application Support" if sys.platform == "darwin" else ".local/share", "modgate")


def places_by_uid() -> tuple[str, str]:
    home = pwd.getpwuid(os.geteuid()).pw_dir
    return default_state(home), home


def places_from_environment() -> tuple[str, str]:
    home = os.path.abspath(os.path.expanduser("~"))
    state = os.environ.get("MODGATE_HOME")
    return os.path.abspath(os.path.expanduser(state)) if state else default_state(home), home

"""The commands that an agent runs for a hook."""

import os
import shlex
import sys
from typing import NamedTuple

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

# This part lives in the agent's settings, so it still runs after modgate's own files have gone. It reads hook.sh into
# the same shell, which saves a process. hook.sh never returns, so the rest runs only if that file is missing or empty.
UNLESS_GONE = r'test -r "$4" && . "$4"; printf "%s\n" "$2" >&2; printf "%s\n" "$3"; exit "$1"'


class IfGone(NamedTuple):
    """What an entry does by itself once modgate cannot run."""

    blocks: bool
    message: str
    reply: str


def python_client(python: str = sys.executable) -> list[str]:
    """Follow it with HOST EVENT STATE HOME."""
    return [python, "-S", "-I", f"{_PACKAGE}/hook.py"]


def fastest_client(python: str = sys.executable) -> list[str]:
    """Follow it with HOST EVENT STATE HOME."""
    return ["/bin/sh", f"{_PACKAGE}/hook.sh", python]


def shell_line(words: list[str]) -> str:
    """Some hosts fill in `$NAME` before the shell sees the quotes around it, so no name follows a `$`."""
    return shlex.join(words).replace("$", "$''")


def lasting_line(python: str, arguments: list[str], if_gone: IfGone, runs_in_sh: bool) -> str:
    """The shell line of an entry. `arguments` are HOST EVENT STATE HOME.

    Each shell that starts costs a tenth of a call, so the host's own is used if it is known to be `sh`.
    """
    words = ["modgate", "2" if if_gone.blocks else "0", if_gone.message, if_gone.reply, *fastest_client(python)[1:]]
    if runs_in_sh:
        return f"modgate() {{ {UNLESS_GONE}; }}; {shell_line([*words, *arguments])}"
    return shell_line(["exec", "/bin/sh", "-c", UNLESS_GONE, *words, *arguments])

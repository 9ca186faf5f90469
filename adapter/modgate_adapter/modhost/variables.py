"""Carries the variables that mods set with `$.env.set` into the agent's shell commands.

No hook can change an agent's environment, so they go in front of each command, where the gate sees them too.
"""

import re
import shlex
from typing import TYPE_CHECKING

from modgate_engine.redaction import redact_text

if TYPE_CHECKING:
    from modgate_engine.mods.session.session import ModSession

_SHELL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def exports(mods: "ModSession") -> str:
    """The shell text to put before a command. A secret is left out, because the agent logs its commands."""
    statements = []
    for name, value in mods.changed_variables.items():
        statement = f"unset {name}; " if value is None else f"export {name}={shlex.quote(value)}; "
        if redact_text(statement) != statement:
            mods.notes.report("modgate", name, f"A mod set {name}, which looks secret. Only mods' commands get it.")
        elif _SHELL_NAME.fullmatch(name):
            statements.append(statement)
    return "".join(statements)

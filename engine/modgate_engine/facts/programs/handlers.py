"""Programs whose behaviour a row cannot state. A handler gives the output, or None to let the row's roles apply."""

from collections.abc import Callable

from modgate_engine.facts.model import Value
from modgate_engine.facts.programs.roles import Call

HANDLERS: dict[str, Callable[[Call], Value | None]] = {}

"""What a call would do, as plain facts for rules. Nothing here runs the call, and nothing here judges it."""

import importlib
from typing import TYPE_CHECKING

from modgate_engine.facts.schema import facts_schema
from modgate_engine.facts.versions import FACTS_VERSION
from modgate_engine.facts.workspace import DiskWorkspace, StaticWorkspace, Workspace, project_root

if TYPE_CHECKING:
    from modgate_engine.facts.reading import TEXT_KINDS, Facts, facts

__all__ = [
    "FACTS_VERSION",
    "TEXT_KINDS",
    "DiskWorkspace",
    "Facts",
    "StaticWorkspace",
    "Workspace",
    "facts",
    "facts_schema",
    "project_root",
]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The readers and their parsers are slow to load, and only a process that decides calls needs them."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.reading"), name)

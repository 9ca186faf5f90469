"""The gate and its evidence, for programs that embed them. The names here are the public API; modules are not."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from modgate_engine.decisions import Decision, Finding
    from modgate_engine.errors import ModgateError, PolicyError
    from modgate_engine.events import Event
    from modgate_engine.evidence.records import Record
    from modgate_engine.evidence.verification import BadRecord, Head, VerificationError, verify_evidence
    from modgate_engine.facts import DiskWorkspace, StaticWorkspace
    from modgate_engine.gate.contained import ContainedGate
    from modgate_engine.gate.gate import Gate
    from modgate_engine.rego.pack import Pack

__all__ = [
    "BadRecord",
    "ContainedGate",
    "Decision",
    "DiskWorkspace",
    "Event",
    "Finding",
    "Gate",
    "Head",
    "ModgateError",
    "Pack",
    "PolicyError",
    "Record",
    "StaticWorkspace",
    "VerificationError",
    "verify_evidence",
]

# Imported on first use, so that each process loads only its own part of the engine: the daemon never loads regopy.
_MODULES = {
    "decisions": ("Decision", "Finding"),
    "errors": ("ModgateError", "PolicyError"),
    "events": ("Event",),
    "evidence.verification": ("BadRecord", "Head", "VerificationError", "verify_evidence"),
    "facts": ("DiskWorkspace", "StaticWorkspace"),
    "gate.contained": ("ContainedGate",),
    "gate.gate": ("Gate",),
    "evidence.records": ("Record",),
    "rego.pack": ("Pack",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

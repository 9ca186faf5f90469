"""The default pack, and the module that turns any pack's findings into a decision."""

from pathlib import Path

PACK_DIR = Path(__file__).parent / "pack"
DECISION_MODULE = Path(__file__).parent / "decision.rego"

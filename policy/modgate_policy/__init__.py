"""The default pack, the module that turns any pack's findings into a decision, and the rules behind the controls."""

from pathlib import Path

PACK_DIR = Path(__file__).parent / "pack"
DECISION_MODULE = Path(__file__).parent / "decision.rego"
CONTROLS_MODULE = Path(__file__).parent / "controls.rego"

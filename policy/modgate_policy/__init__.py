"""The default pack: Rego and data tables."""

from pathlib import Path

PACK_DIR = Path(__file__).parent / "pack"

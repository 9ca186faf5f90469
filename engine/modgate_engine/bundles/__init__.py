"""Signed OPA bundles: a pack and an organisation's mods, bound to one group and one revision."""

from modgate_engine.bundles.archive import MAX_ARCHIVE_BYTES, BundleError
from modgate_engine.bundles.bundle import Bundle, Content, Manifest, Mod, ModFile
from modgate_engine.bundles.source import Source

__all__ = ["MAX_ARCHIVE_BYTES", "Bundle", "BundleError", "Content", "Manifest", "Mod", "ModFile", "Source"]

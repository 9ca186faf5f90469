"""Mods beside an agent whose plugin speaks the session protocol."""

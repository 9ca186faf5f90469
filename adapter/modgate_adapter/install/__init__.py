"""Puts modgate's entries into the agents' settings, takes them out again, and checks that they work."""

from modgate_adapter.install.plans import refresh

__all__ = ["refresh"]

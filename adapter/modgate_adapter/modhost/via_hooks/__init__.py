"""Mods beside an agent that only has before and after hooks."""

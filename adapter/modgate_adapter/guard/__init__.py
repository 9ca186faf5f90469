"""Deciding and recording one call on this machine, with its layers and exceptions."""

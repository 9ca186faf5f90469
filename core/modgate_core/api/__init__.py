"""Core over HTTP."""

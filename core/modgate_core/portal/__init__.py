"""Core's pages for people. They are drawn on the server, and fetch nothing from anywhere else."""

from modgate_core.portal.app import create_portal

__all__ = ["create_portal"]

"""Says whose disk is judged, where a container makes that unclear."""

import socket

from modgate_adapter.hosts.wiring import Site

_MARKERS = (".dockerenv", "run/.containerenv")
_VARIABLES = ("REMOTE_CONTAINERS", "CODESPACES", "DEVCONTAINER", "DEVPOD")


def disk_note(site: Site) -> str:
    """Empty where no container is in sight."""
    if any((site.root / name).exists() for name in _MARKERS) or any(map(site.env.get, _VARIABLES)):
        return (
            f"This is a container ({socket.gethostname()}). modgate judges calls by the container's disk, with "
            f"{site.home} as the home. An agent that runs outside the container needs an install of its own."
        )
    if (site.project / ".devcontainer").is_dir() or (site.project / ".devcontainer.json").is_file():
        return (
            "This project has a dev container. modgate judges calls by this machine's disk, not the container's. "
            "To guard an agent that runs in the container, install modgate there too."
        )
    return ""

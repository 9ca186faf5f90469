"""The targets of one call, as they are collected. A name that is not known holds a `$`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from modgate_engine.facts.model import File
from modgate_engine.facts.targets.addresses import host_name, hosts_in

UNKNOWN = "$?"

# These have readers of their own, which know an alias, a container or a bucket from a host, and a read from a change.
_READ_APART = frozenset(
    {"ssh", "scp", "rsync", "git", "docker", "podman", "kubectl", "aws", "gsutil", "gcloud", "s3cmd", "rclone"}
    | {"curl", "wget", "http", "https", "xh", "httpie"}
)
_PROBES = frozenset({"dig", "nslookup", "host", "ping", "traceroute", "whois", "drill"})
READING_METHODS = ("GET", "HEAD", "OPTIONS")


@dataclass(frozen=True, slots=True)
class Endpoint:
    host: str
    by: str
    changes: bool | None
    """None for a connection, which changes something if the statements or commands sent over it do."""


@dataclass(frozen=True, slots=True)
class Push:
    address: str
    branch: str
    by: str


@dataclass(frozen=True, slots=True)
class Package:
    ecosystem: str
    name: str
    registry: str
    by: str


@dataclass(frozen=True, slots=True)
class Context:
    kind: Literal["kube", "cloud"]
    name: str
    by: str
    changes: bool


@dataclass(slots=True)
class Targets:
    environment: Mapping[str, str] = field(default_factory=dict)
    """The agent's own variables that choose a target."""
    endpoints: dict[Endpoint, None] = field(default_factory=dict)
    pushes: dict[Push, None] = field(default_factory=dict)
    packages: dict[Package, None] = field(default_factory=dict)
    contexts: dict[Context, None] = field(default_factory=dict)
    searched: list[File] = field(default_factory=list)
    """Folders that a search goes through without naming them. Version 1 of the facts has no path for these."""
    chosen: dict[str, dict[str, str]] = field(default_factory=dict)
    """Settings that earlier commands of this call have made, by program or by repository."""

    def reach(self, address: str, by: str, changes: bool | None) -> None:
        """Record the hosts of a URL, or of `user@host:port`."""
        for host in hosts_in(address.strip()):
            if host:
                self.endpoints[Endpoint(known_host(host), by, changes)] = None

    def fetch(self, address: str, by: str, method: str) -> None:
        """Record what is also one of the facts' `urls`."""
        if by in _READ_APART:
            return
        changes = None if by.startswith("mcp__") and method in ("", "GET") else method not in READING_METHODS
        self.reach(address, by, changes and by not in _PROBES)


def known_host(written: str) -> str:
    """The host's name. If it is none, only a variable's name is kept, since the rest may be part of a password."""
    variable = re.match(r"\$\w+", written)
    return host_name(written) or (variable[0] if variable else UNKNOWN)

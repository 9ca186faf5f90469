"""How the operator has set core up. It comes from the command line, so no admin can change it in the portal."""

import ipaddress
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from modgate_core.errors import CoreError
from modgate_core.services.audit import Role

Act = Literal["publish", "grant"]
ACTS: tuple[Act, ...] = ("publish", "grant")
EVERYONE = "*"
"""In place of a group, this stands for everyone whom the provider signs in."""


@dataclass(frozen=True, eq=False)
class Provider:
    """An OpenID Connect provider, and which of its groups get each role."""

    issuer: str
    groups: Mapping[Role, Collection[str]]
    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    """If empty, core is a public client, and PKCE alone protects the code."""
    groups_claim: str = "groups"
    scopes: str = ""
    """If empty, core asks for `profile` and `email`, and for `groups` where the provider offers it."""

    def __post_init__(self) -> None:
        if not is_protected(self.issuer) or {"?", "#"} & set(self.issuer):
            raise CoreError("The issuer is an https:// address with no query. Plain HTTP is allowed only on loopback.")
        if not self.client_id:
            raise CoreError("Give --oidc-client-id together with --oidc-issuer.")
        if not any(self.groups.values()):
            raise CoreError("Nobody could sign in. Name a group with --oidc-admins, or with another role's option.")

    def role_of(self, groups: Collection[str]) -> Role | None:
        """The highest role that any of these groups has."""
        roles: tuple[Role, ...] = ("admin", "approver", "viewer", "enroll")
        return next((role for role in roles if {EVERYONE, *groups} & set(self.groups.get(role, ()))), None)


@dataclass(frozen=True)
class Settings:
    url: str = ""
    """Where people reach core. If empty, it is taken from each request."""
    provider: Provider | None = None
    second_person: Collection[Act] = ()
    command: str = "modgate"
    """How the operator runs modgate beside this core, such as `docker compose exec core modgate`."""

    def __post_init__(self) -> None:
        scheme, _, rest = self.url.rstrip("/").partition("://")
        if self.url and (scheme not in ("http", "https") or not rest or set("/?#@ ") & set(rest)):
            raise CoreError("Core's address looks like https://core.example.com, with no path.")

    def address(self, requested: str) -> str:
        """Core's address with no slash at its end, given the one that a request came to."""
        return (self.url or requested).rstrip("/")


def is_protected(url: str) -> bool:
    """Whether what is sent there is hidden from the network."""
    try:
        parts = urlsplit(url)
        if parts.scheme != "http":
            return parts.scheme == "https" and bool(parts.hostname)
        return parts.hostname == "localhost" or ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False

"""Whether a file that `tables/paths` does not list may hold credentials, going by its name and its place."""

import re
from functools import cache, lru_cache
from typing import Literal

from modgate_engine.facts.disk.names import among, table

Suspicion = Literal["", "name", "tool", "place"]
"""Its `name` says so, it belongs to a `tool` that keeps a login, or it lies in a `place` where any tool might."""

_OWN_FOLDER = re.compile(
    r"~/(?:(?:\.config(?:/configstore)?|\.local/(?:share|state)|\.cache|appdata/(?:roaming|local)|snap"
    r"|library/(?:application support|preferences))/\.?|\.)([^/]+)/(.*)"
)
_SERVICES = ("/etc/", "/usr/local/etc/", "/opt/", "/srv/", "/var/lib/", "/var/www/", "/run/")
_DEEPEST = 5


@cache
def _expression(name: str) -> re.Pattern[str]:
    return re.compile(table("logins")[name])


@cache
def _tools() -> frozenset[str]:
    return frozenset(name for group in table("logins")["tools"].values() for name in group.split())


@lru_cache(maxsize=1024)
def suspicion_of(short: str) -> Suspicion:
    """`short` is a path in the form of `paths[].short`."""
    name = short[:-1].rpartition("/")[2]
    if _expression("known").search(short):
        return "name"
    is_named = _expression("named").search(name)
    if not is_named and short.startswith("./"):
        return ""
    if _expression("other").search(short) or among(short, "sample") or among(short, "built"):
        return ""
    if is_named:
        return "name"
    if short.startswith(_SERVICES):
        return "name" if _expression("of_a_service").search(short) else ""
    if not (own := _OWN_FOLDER.fullmatch(short)):
        return "place" if short.startswith("~/") and _expression("settings").search(name) else ""
    if own[2].count("/") > _DEEPEST or _expression("everyday").search(short):
        return ""
    if _expression("of_a_tool").search(short):
        return "name"
    depth = own[2].count("/")
    is_main_file = (
        not _expression("looks").search(name) if depth <= 1 else depth <= 3 and _expression("main").search(name)
    )
    return "tool" if is_main_file and _keeps_a_login(own[1]) else "place"


def is_among_logins(short: str) -> bool:
    """Whether a folder is one in which many tools keep their own."""
    return bool(_OWN_FOLDER.fullmatch(f"{short}tool/")) and short.startswith(("~/.config", "~/.local/s", "~/library"))


def _keeps_a_login(owner: str) -> bool:
    """`.dogrc`, `wakatime.cfg` and `okta-cli` each hold their tool's name."""
    words = re.split(r"[._ -]", owner)
    names = {*words, *(re.sub(r"(?:rc|cfg|config|cli|v?\d+)$", "", word) for word in words)}
    return not _tools().isdisjoint(names) or bool(_expression("client").search(owner))

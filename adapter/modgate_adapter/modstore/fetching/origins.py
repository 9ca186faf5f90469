"""Where a mod comes from, as a person writes it."""

import os
import re
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from modgate_engine.errors import InputError
from modgate_engine.mods.loading.manifest import HOOKS_FILE
from modgate_engine.redaction import redact_text

MARKETPLACE_FILE = ".claude-plugin/marketplace.json"

_URL = re.compile(r"(https?|ssh|git|file)://\S.*|[\w.][\w.-]*@\w[\w.-]*:(?!//|:)\S+", re.IGNORECASE)
_GITHUB = re.compile(r"(?:github:)?(\w[\w.-]*/[\w.-]+?)(?:\.git)?")
_ENTRY = re.compile(r"([\w.-]+)@(.+)")


class Origin(BaseModel):
    """`place` is a git URL, or the absolute path of a marketplace's folder. `entry` names a marketplace's entry."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    place: str
    ref: str = ""
    path: str = ""
    entry: str = ""

    @property
    def is_folder(self) -> bool:
        return self.place.startswith("/")

    @property
    def is_local(self) -> bool:
        return self.is_folder or self.place.lower().startswith("file:")

    def __str__(self) -> str:
        entry, ref = f"{self.entry}@" * bool(self.entry), f"#{self.ref}" * bool(self.ref)
        return f"{entry}{self.place}{ref}" + f" ({self.path})" * bool(self.path)


def parse_origin(text: str, path: str = "") -> Origin | None:
    """None for a plain folder, which is not fetched."""
    if (folder := Path(os.path.expanduser(text))).is_dir():
        if _is_bare_repository(folder):
            return Origin(place=folder.resolve().as_uri(), path=path)
        is_marketplace = (folder / MARKETPLACE_FILE).is_file() and not (folder / HOOKS_FILE).exists()
        return Origin(place=str(folder.resolve()), path=path) if is_marketplace else None
    if (named := _ENTRY.fullmatch(text)) and (not _URL.fullmatch(text) or named[2].startswith("github:")):
        entry, marketplace = named.groups()
        folder = Path(os.path.expanduser(marketplace))
        if folder.is_dir():
            place = folder.resolve().as_uri() if _is_bare_repository(folder) else str(folder.resolve())
            return Origin(place=place, path=path, entry=entry)
        address, _, ref = marketplace.partition("#")
        return Origin(place=git_url(address), ref=ref, path=path, entry=entry)
    address, _, ref = text.partition("#")
    if "://" in address or address.startswith("github:") or _URL.fullmatch(address):
        return Origin(place=git_url(address), ref=ref, path=path)
    return None


def git_url(address: str) -> str:
    """Raises InputError on anything that git might read as an option or a helper program, and on a secret."""
    if short := _GITHUB.fullmatch(address):
        return f"https://github.com/{short[1]}.git"
    if re.match(r"\w+://[^/@]*:[^/@]*@", address) or redact_text(address) != address:
        raise InputError("The URL holds a secret, which would be stored. Use ssh or a git credential helper.")
    if not _URL.fullmatch(address) or not address.isprintable():
        raise InputError(
            f"{address} is no folder and no git URL. Write https://HOST/PATH, git@HOST:PATH or github:OWNER/REPO."
        )
    return address


def _is_bare_repository(folder: Path) -> bool:
    return (folder / "HEAD").is_file() and (folder / "objects").is_dir()

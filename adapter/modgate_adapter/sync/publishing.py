"""An admin's side of publishing. With a key, the bundle is signed here, and core only checks and serves it."""

import urllib.parse
from pathlib import Path

from pydantic import BaseModel

from modgate_adapter.sync.client import Client, Refused
from modgate_core.protocol import Publication
from modgate_engine.bundles import Bundle, Manifest, Source
from modgate_engine.errors import InputError, PolicyError
from modgate_signing.keys import PrivateKey

PUBLISH_SECONDS = 600
MAX_SOURCE_BYTES = 160 * 2**20


class Published(BaseModel):
    number: int
    epoch: int
    pack: str


class _Draft(BaseModel):
    source: Source
    message: str
    author: str
    based_on: int
    staged: bool


def from_folder(folder: Path, include_default: bool) -> Publication:
    source = Source.load(folder, include_default=include_default)
    if not source.files and not source.mods:
        raise InputError(f"{folder} holds no policy file and no mod. Publishing it would remove the group's own rules.")
    return Publication(source=source)


class Publisher:
    def __init__(self, client: Client, group: str, key: PrivateKey | None) -> None:
        self._client = client
        self._group = group
        self._path = f"/v1/groups/{urllib.parse.quote(group, safe='', errors='replace')}"
        self._key = key

    def publish(self, new: Publication, message: str = "") -> Published:
        """Raises PolicyError if the pack fails its checks or tests."""
        new = new.model_copy(update={"message": message[:2000] or new.message})
        if self._key:
            manifest = self._client.ask(Manifest, f"{self._path}/next")
            if manifest.group != self._group:
                raise InputError(f"Core asked for a signature for the group {manifest.group!r}. Nothing was signed.")
            new.bundle = Bundle(manifest, new.source.content()).sign(self._key)
        try:
            return self._client.ask(Published, f"{self._path}/revisions", new, seconds=PUBLISH_SECONDS)
        except Refused as refusal:
            raise (PolicyError(str(refusal)) if refusal.status == 400 else refusal) from None

    def roll_back(self, revision: int) -> Published:
        return self._client.ask(Published, f"{self._path}/rollback", b'{"revision": %d}' % revision)

    def earlier(self, revision: int) -> Publication:
        source = self._client.ask(Source, f"{self._path}/revisions/{revision}/source", limit=MAX_SOURCE_BYTES)
        return Publication(source=source, message=f"Back to revision {revision}")

    def staged_draft(self) -> Publication:
        draft = self._client.ask(_Draft, f"{self._path}/draft", limit=MAX_SOURCE_BYTES)
        if not draft.staged:
            raise InputError(f"The draft by {draft.author} is not staged yet. Stage it in the portal first.")
        return Publication(source=draft.source, message=draft.message, based_on=draft.based_on)

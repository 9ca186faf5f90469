"""An admin's side of publishing. With a key, the bundle is signed here, and core only checks and serves it."""

import urllib.parse
from pathlib import Path

from pydantic import BaseModel, RootModel

from modgate_adapter.sync.client import Client, Refused
from modgate_core.protocol import ORGANISATION, Publication
from modgate_engine.bundles import MAX_ARCHIVE_BYTES, Bundle, Content, Manifest, Source
from modgate_engine.bundles.inheritance import join
from modgate_engine.errors import InputError, PolicyError
from modgate_engine.rego.checks import facts_needed
from modgate_signing.keys import PrivateKey

PUBLISH_SECONDS = 600
MAX_SOURCE_BYTES = 160 * 2**20


class Published(BaseModel):
    number: int
    epoch: int
    pack: str
    inherits: int | None = None


class _Group(BaseModel):
    name: str
    revision: int
    inherits: int | None = None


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
            content = join(self._organisation(self._key), new.source).content
            needed = min(manifest.facts_version, facts_needed(content.pack))
            new.bundle = Bundle(manifest.model_copy(update={"facts_version": needed}), content).sign(self._key)
        try:
            return self._client.ask(Published, f"{self._path}/revisions", new, seconds=PUBLISH_SECONDS)
        except Refused as refusal:
            raise (PolicyError(str(refusal)) if refusal.status == 400 else refusal) from None

    def groups_without(self, revision: int) -> list[tuple[str, int]]:
        """The groups that do not yet serve this revision of the organisation's policy, with their own revisions."""
        groups = self._client.ask(RootModel[list[_Group]], "/v1/groups").root
        return [(group.name, group.revision) for group in groups if group.revision and group.inherits != revision]

    def _organisation(self, key: PrivateKey) -> Content | None:
        """Only what this key signed is taken, or core could have its own rules signed as the organisation's."""
        if self._group == ORGANISATION:
            return None
        try:
            archive = self._client.send(f"/bundles/{ORGANISATION}", limit=MAX_ARCHIVE_BYTES)
        except Refused as refusal:
            if refusal.status == 404:
                return None
            raise
        bundle = Bundle.verify(archive, [key.public_key()])
        if bundle.manifest.group != ORGANISATION:
            raise InputError("Core sent a group's policy in place of the organisation's. Nothing was signed.")
        return bundle.content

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

"""Groups, their revisions and their drafts. Whatever a group serves, a later bundle has a higher serial."""

import functools
import hashlib
import re
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from modgate_core.errors import Conflict, CoreError, NotFound
from modgate_core.protocol import DEFAULT_GROUP
from modgate_core.services.audit import CORE, Actor, Audit, Change, now
from modgate_core.services.keys import Keys
from modgate_core.store.database import Database, Select
from modgate_core.store.tables import devices, drafts, groups, packs, revisions
from modgate_engine.bundles import Bundle, Content, Manifest, Source
from modgate_engine.bundles.vetting import vet
from modgate_engine.facts import FACTS_VERSION
from modgate_engine.rego.pack import Pack

GROUP_NAME = r"[a-z0-9][a-z0-9._-]{0,62}"
Kind = Literal["initial", "publish", "rollback", "reissue"]


@dataclass(frozen=True)
class Group:
    name: str
    epoch: int
    """Of the next bundle."""
    revision: int
    """The current one; 0 while the group has none."""
    devices: int
    up_to_date: int


@dataclass(frozen=True)
class Revision:
    group_name: str
    number: int
    epoch: int
    kind: Kind
    message: str
    author: str
    created: datetime
    pack: str
    """The digest that records name as their base layer."""
    digest: str
    """The SHA-256 of the bundle."""
    include_default: bool
    mods: dict[str, bool]
    """Whether each is required."""


@dataclass(frozen=True)
class Draft:
    group_name: str
    based_on: int
    message: str
    author: str
    saved: datetime
    staged: bool
    """It has passed its checks and tests, and waits for `modgate policy publish --draft` to sign it."""
    source: Source

    @property
    def version(self) -> str:
        return self.saved.isoformat()


_REVISIONS = sa.select(*(revisions.c[field.name] for field in fields(Revision)))
IS_CURRENT = (revisions.c.group_name == groups.c.name) & (revisions.c.number == groups.c.revision)


class Policies:
    def __init__(self, database: Database, audit: Audit, keys: Keys) -> None:
        self._database = database
        self._audit = audit
        self._keys = keys
        self.archive = functools.lru_cache(maxsize=8)(self._archive)

    @property
    def can_sign(self) -> bool:
        """False while the bundle key is offline: then save a staged draft in place of publishing."""
        return self._keys.holds("bundles")

    def groups(self) -> list[Group]:
        members = sa.select(sa.func.count()).where(
            devices.c.group_name == groups.c.name, devices.c.revoked.is_(None), devices.c.left.is_(None)
        )
        current = members.where(devices.c.bundle == revisions.c.digest)
        counts = members.scalar_subquery(), current.scalar_subquery()
        query = sa.select(groups.c.name, groups.c.epoch, groups.c.revision, *counts)
        query = query.select_from(groups.outerjoin(revisions, IS_CURRENT)).order_by(groups.c.name)
        return [Group(*row) for row in self._database.rows(query)]

    def group(self, name: str) -> Group:
        if found := [group for group in self.groups() if group.name == name]:
            return found[0]
        raise no_group(name)

    def create_group(self, actor: Actor, name: str) -> None:
        """It starts with the default group's policy. With the bundle key offline it starts with none."""
        if not re.fullmatch(GROUP_NAME, name):
            raise CoreError("A group's name has up to 63 lower-case letters, digits, `.`, `_` and `-`.")
        source, content = self.source(DEFAULT_GROUP), self.content(DEFAULT_GROUP)
        with self._audit.change(actor) as change:
            if not self._add_group(change, name):
                raise Conflict(f"There is already a group {name!r}.")
            change.record("group.create", name)
            if self.can_sign:
                self._issue(change, name, "initial", f"A copy of the group {DEFAULT_GROUP}", source, content)

    def create_default_group(self) -> None:
        if not self._database.row(groups.select().filter_by(name=DEFAULT_GROUP)):
            with self._audit.change(CORE) as change:
                if self._add_group(change, DEFAULT_GROUP):
                    self._issue(change, DEFAULT_GROUP, "initial", "The default pack", Source(), Source().content())

    def history(self, group: str, *, before: int | None = None, limit: int = 50) -> list[Revision]:
        """Newest first. For the next page, pass the last number as `before`."""
        query = _REVISIONS.filter_by(group_name=group).order_by(revisions.c.number.desc()).limit(limit)
        if before is not None:
            query = query.where(revisions.c.number < before)
        return [Revision(*row) for row in self._database.rows(query)]

    def revision(self, group: str, number: int | None = None) -> Revision:
        """The current one, unless `number` is given."""
        if row := self._database.row(_revision_query(_REVISIONS, group, number)):
            return Revision(*row)
        raise NotFound(f"The group {group!r} has no revision {'yet' if number is None else number}.")

    def revisions_of_pack(self, digest: str) -> list[Revision]:
        """Those that a record with this base layer may have been decided by, newest first."""
        query = _REVISIONS.filter_by(pack=digest).order_by(revisions.c.created.desc()).limit(20)
        return [Revision(*row) for row in self._database.rows(query)]

    def source(self, group: str, number: int | None = None) -> Source:
        """What the author wrote. Edit it with `source.model_copy(update={"files": ...})`, which keeps its mods."""
        revision = self.revision(group, number)
        (files,) = self._database.rows(_revision_query(sa.select(revisions.c.files), group, revision.number))[0]
        mods = dict(self.content(group, revision.number).mods) if revision.mods else {}
        return Source(files=files, include_default=revision.include_default, mods=mods)

    def content(self, group: str, number: int | None = None) -> Content:
        """The pack and mods as devices get them."""
        return Bundle.from_trusted(self.archive(group, self.revision(group, number).number)).content

    def pack(self, digest: str) -> Pack | None:
        """Any pack that was published, or that a device's records name."""
        row = self._database.row(sa.select(packs.c.content).filter_by(digest=digest))
        return Pack.from_json(row.content) if row else None

    def publish(
        self,
        actor: Actor,
        group: str,
        source: Source,
        message: str = "",
        *,
        based_on: int | None = None,
        signed: bytes | None = None,
    ) -> Revision:
        """Check, compile and test `source`, then serve it. Raises PolicyError, a fault to a line.

        With `based_on`, raises Conflict if someone has published since that revision. `signed` is the same source as
        a bundle signed elsewhere; without it, raises KeyOffline unless `can_sign`.
        """
        actor.require("admin")
        self.group(group)
        if not signed:
            self._keys.private("bundles")
        content = vet(source)
        with self._audit.change(actor) as change:
            current = self._locked_group(change, group).revision
            if based_on is not None and based_on != current:
                raise Conflict(f"Revision {current} was published after this edit began. Start again from it.")
            change.connection.execute(drafts.delete().filter_by(group_name=group, source=_stored(source)))
            return self._issue(change, group, "publish", message, source, content, signed)

    def roll_back(self, actor: Actor, group: str, number: int, *, based_on: int | None = None) -> Revision:
        """Serve that revision's very content under a new number. `based_on` is as for `publish`."""
        source, content = self.source(group, number), self.content(group, number)
        with self._audit.change(actor) as change:
            current = self._locked_group(change, group).revision
            if based_on not in (None, current):
                raise Conflict(f"Revision {current} was published meanwhile. Look at it before you roll back.")
            return self._issue(change, group, "rollback", f"Back to revision {number}", source, content)

    def raise_above(self, change: Change, group: str, serial: tuple[int, int], why: str) -> None:
        """See to it that a device which holds `serial` can take this group's bundle, or at least its next one."""
        current = change.connection.execute(_revision_query(sa.select(revisions), group, None)).first()
        if current and (current.epoch, current.number) > serial:
            return
        if self._locked_group(change, group).epoch <= serial[0]:
            change.connection.execute(groups.update().filter_by(name=group).values(epoch=serial[0] + 1))
            change.record("group.epoch", group, f"now {serial[0] + 1}: {why}")
        if self.can_sign:
            self.reissue(change, group, why)

    def reissue(self, change: Change, group: str, why: str) -> None:
        if current := change.connection.execute(_revision_query(sa.select(revisions), group, None)).first():
            source = Source(files=current.files, include_default=current.include_default)
            self._issue(change, group, "reissue", why, source, Bundle.from_trusted(current.bundle).content)

    def draft(self, group: str) -> Draft | None:
        row = self._database.row(drafts.select().filter_by(group_name=group))
        if not row:
            return None
        source = Source.model_validate_json(row.source)
        return Draft(group, row.based_on, row.message, row.author, row.saved, row.staged, source)

    def save_draft(
        self,
        actor: Actor,
        group: str,
        source: Source,
        message: str = "",
        *,
        based_on: int,
        staged: bool = False,
        replaces: str | None = None,
    ) -> None:
        """Replace the group's one draft. It need not compile, unless it is `staged`: see `Draft.staged`.

        `replaces` is the `Draft.version` that this edit began from, or "" for none. Another raises Conflict.
        """
        actor.require("admin")
        if staged:
            vet(source)
        values = {"based_on": based_on, "message": message[:2000], "author": str(actor), "saved": now()}
        values |= {"staged": staged, "source": _stored(source)}
        upsert = self._database.upsert(drafts).values(group_name=group, **values)
        with self._audit.change(actor) as change:
            self._locked_group(change, group)
            _check_draft_is(change, group, replaces)
            change.connection.execute(upsert.on_conflict_do_update(index_elements=["group_name"], set_=values))
            change.record("draft.stage" if staged else "draft.save", group, message[:2000])

    def discard_draft(self, actor: Actor, group: str, *, replaces: str | None = None) -> None:
        """`replaces` is as for `save_draft`."""
        with self._audit.change(actor) as change:
            _check_draft_is(change, group, replaces)
            if change.connection.execute(drafts.delete().filter_by(group_name=group)).rowcount:
                change.record("draft.discard", group)

    def _archive(self, group: str, number: int) -> bytes:
        if row := self._database.row(_revision_query(sa.select(revisions.c.bundle), group, number)):
            return bytes(row.bundle)
        raise NotFound(f"The group {group!r} has no revision {number}.")

    def _add_group(self, change: Change, name: str) -> bool:
        insert = self._database.upsert(groups).values(name=name, epoch=1, revision=0, changed=change.number)
        return bool(change.connection.execute(insert.on_conflict_do_nothing().returning(groups.c.name)).first())

    def _locked_group(self, change: Change, name: str) -> Group:
        if row := change.connection.execute(groups.select().filter_by(name=name)).first():
            return Group(name, row.epoch, row.revision, 0, 0)
        raise no_group(name)

    def _issue(
        self,
        change: Change,
        group: str,
        kind: Kind,
        message: str,
        source: Source,
        content: Content,
        signed: bytes | None = None,
    ) -> Revision:
        self._keys.reload(change.connection)
        last = self._locked_group(change, group)
        bundle = Bundle(next_manifest(self._keys.organisation, last), content)
        if signed:
            _check_is(bundle, Bundle.verify(signed, self._keys.trust.keyring.keys["bundles"]))
        archive = signed or bundle.sign(self._keys.private("bundles"))
        revision = Revision(
            group_name=group,
            number=bundle.manifest.revision,
            epoch=bundle.manifest.epoch,
            kind=kind,
            message=message[:2000],
            author=str(change.actor),
            created=now(),
            pack=content.pack.digest,
            digest=hashlib.sha256(archive).hexdigest(),
            include_default=source.include_default,
            mods={name: mod.required for name, mod in content.mods.items()},
        )
        execute = change.connection.execute
        execute(revisions.insert(), {**vars(revision), "files": source.files, "bundle": archive})
        execute(groups.update().filter_by(name=group).values(revision=revision.number, changed=change.number))
        kept = {"digest": revision.pack, "device": None, "content": content.pack.to_json()}
        execute(self._database.upsert(packs).on_conflict_do_nothing(), kept)
        change.record(f"policy.{kind}", group, f"revision {revision.number}: {revision.message}".rstrip(": "))
        return revision


def next_manifest(organisation: str, group: Group) -> Manifest:
    return Manifest(
        organisation=organisation,
        group=group.name,
        epoch=group.epoch,
        revision=group.revision + 1,
        facts_version=FACTS_VERSION,
    )


def no_group(name: str) -> NotFound:
    return NotFound(f"There is no group {name[:80]!r}. An admin makes one in the portal, or with POST /v1/groups.")


def _check_draft_is(change: Change, group: str, version: str | None) -> None:
    old = change.connection.execute(sa.select(drafts.c.saved, drafts.c.author).filter_by(group_name=group)).first()
    if old and version not in (None, old.saved.isoformat()):
        raise Conflict(f"{old.author} saved a draft after this edit began.")


def _check_is(wanted: Bundle, signed: Bundle) -> None:
    if signed.manifest != wanted.manifest:
        raise Conflict("The bundle is not signed as this group's next revision. Publish it again.")
    if (signed.content.pack.digest, signed.content.mods) != (wanted.content.pack.digest, wanted.content.mods):
        raise CoreError("The bundle does not hold what its files build here. Sign with core's release of modgate.")


def _revision_query(columns: Select, group: str, number: int | None) -> Select:
    query = columns.where(revisions.c.group_name == group)
    if number is None:
        return query.order_by(revisions.c.number.desc()).limit(1)
    return query.where(revisions.c.number == sa.literal(number, sa.BigInteger))


def _stored(source: Source) -> str:
    try:
        return source.model_dump_json()
    except ValueError:
        raise CoreError("A file holds text that is not valid Unicode.") from None

"""Groups, their revisions and their drafts. Whatever a group serves, a later bundle has a higher serial."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from modgate_core.errors import Conflict, CoreError, NotFound, SecondPersonNeeded
from modgate_core.protocol import DEFAULT_GROUP, ORGANISATION
from modgate_core.services.audit import CORE, Actor, Audit, Change, now
from modgate_core.services.keys import Keys
from modgate_core.settings import Settings
from modgate_core.store.database import Database, Row, Select
from modgate_core.store.tables import devices, drafts, groups, packs, revisions
from modgate_engine.bundles import Bundle, Content, Manifest, Source
from modgate_engine.bundles.inheritance import Joined, join
from modgate_engine.bundles.vetting import check_decides, vet
from modgate_engine.errors import PolicyError
from modgate_engine.facts import FACTS_VERSION
from modgate_engine.rego.checks import facts_needed
from modgate_engine.rego.pack import Pack

GROUP_NAME = r"[a-z0-9][a-z0-9._-]{0,62}"
Kind = Literal["initial", "publish", "rollback", "reissue", "inherit"]


@dataclass(frozen=True)
class Group:
    name: str
    epoch: int
    """Of the next bundle."""
    revision: int
    """The current one; 0 while the group has none."""
    devices: int
    up_to_date: int
    inherits: int | None = None
    """The revision of the organisation's policy that its current one holds."""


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
    """The group's own, and whether each is required."""
    inherits: int | None
    """The revision of the organisation's policy that lies under it."""
    own_pack: str | None
    """With `inherits`, the digest of the group's pack alone."""


@dataclass(frozen=True)
class _Build:
    """A revision that is ready to be issued."""

    source: Source
    own: Content
    served: Content
    inherits: int | None


@dataclass(frozen=True)
class Draft:
    group_name: str
    based_on: int
    message: str
    author: str
    saved: datetime
    staged: bool
    """It has passed its checks and tests, and waits for an offline key or a second person to publish it."""
    source: Source
    author_id: str | None = None

    @property
    def version(self) -> str:
        return self.saved.isoformat()


_REVISIONS = sa.select(*(revisions.c[field.name] for field in fields(Revision)))
IS_CURRENT = (revisions.c.group_name == groups.c.name) & (revisions.c.number == groups.c.revision)


class Policies:
    def __init__(self, database: Database, audit: Audit, keys: Keys, settings: Settings) -> None:
        self.needs_second_person = "publish" in settings.second_person
        self._database = database
        self._audit = audit
        self._keys = keys
        self.archive = functools.lru_cache(maxsize=8)(self._archive)

    @property
    def can_sign(self) -> bool:
        """False while the bundle key is offline: then save a staged draft in place of publishing."""
        return self._keys.holds("bundles")

    def groups(self) -> list[Group]:
        return [group for group in self._owners() if group.name != ORGANISATION]

    def group(self, name: str) -> Group:
        if name == ORGANISATION:
            raise no_group(name)
        return self.owner(name)

    def owner(self, name: str) -> Group:
        """Whoever has a policy under this name: a group, or the organisation. That has all the groups' devices."""
        owners = self._owners()
        if not (found := [group for group in owners if group.name == name]):
            raise no_group(name)
        if name != ORGANISATION:
            return found[0]
        heirs = [group for group in owners if group.inherits == found[0].revision]
        counts = sum(group.devices for group in owners), sum(group.up_to_date for group in heirs)
        return replace(found[0], devices=counts[0], up_to_date=counts[1])

    def inherited(self, name: str) -> tuple[int | None, Content | None]:
        """The organisation's current revision and its content, if one lies under the policy of this name."""
        if name != ORGANISATION and (latest := self.history(ORGANISATION, limit=1)):
            return latest[0].number, self.content(ORGANISATION, latest[0].number)
        return None, None

    def joined(self, organisation: Content) -> Iterator[tuple[Group, Joined]]:
        """What each group would serve with this under its current policy. Raises PolicyError, naming the group."""
        for group in self.groups():
            if group.revision:
                source, own = self.source(group.name, group.revision), self._own_content(group.name, group.revision)
                with _blaming(group.name):
                    joined = join(organisation, source, own)
                yield group, joined

    def create_group(self, actor: Actor, name: str) -> None:
        """It starts with the default group's policy. With the bundle key offline it starts with none."""
        if not re.fullmatch(GROUP_NAME, name):
            raise CoreError("A group's name has up to 63 lower-case letters, digits, `.`, `_` and `-`.")
        build = self._rebuilt(DEFAULT_GROUP, self.revision(DEFAULT_GROUP).number)
        with self._audit.change(actor) as change:
            if not self._add_group(change, name):
                raise Conflict(f"There is already a group {name!r}.")
            change.record("group.create", name)
            if self.can_sign:
                self._check_inherits(change, name, build)
                self._issue(change, name, "initial", f"A copy of the group {DEFAULT_GROUP}", build)

    def create_default_group(self) -> None:
        """The organisation gets its row too, with no revision: until it publishes one, groups inherit nothing."""
        if not self._database.row(groups.select().filter_by(name=ORGANISATION)):
            with self._audit.change(CORE) as change:
                self._add_group(change, ORGANISATION)
                if self._add_group(change, DEFAULT_GROUP):
                    content = Source().content()
                    build = _Build(Source(), content, content, None)
                    self._issue(change, DEFAULT_GROUP, "initial", "The default pack", build)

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

    def has_published(self, pack: str) -> bool:
        """Whether any group has had a revision whose pack has this digest."""
        of_a_group = sa.select(revisions.c.number).where(revisions.c.group_name != ORGANISATION)
        return bool(self._database.row(of_a_group.filter_by(pack=pack).limit(1)))

    def source(self, group: str, number: int | None = None) -> Source:
        """What the author wrote. Edit it with `source.model_copy(update={"files": ...})`, which keeps its mods."""
        revision = self.revision(group, number)
        (files,) = self._database.rows(_revision_query(sa.select(revisions.c.files), group, revision.number))[0]
        served = self.content(group, revision.number).mods if revision.mods else {}
        mods = {name: served[name] for name in revision.mods}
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
        self.owner(group)
        if not signed:
            self._keys.private("bundles")
        based_on = self._agreed(actor, group, source, message, based_on)
        inherits, organisation = self.inherited(group)
        build = _Build(source, source.content(), vet(source, organisation), inherits)
        heirs = self._heirs(group, build)
        with self._audit.change(actor) as change:
            current = self._locked_group(change, group).revision
            if based_on is not None and based_on != current:
                raise Conflict(f"Revision {current} was published after this edit began. Start again from it.")
            change.connection.execute(drafts.delete().filter_by(group_name=group, source=_stored(source)))
            self._check_inherits(change, group, build)
            return self._pass_on(change, self._issue(change, group, "publish", message, build, signed), heirs)

    def roll_back(self, actor: Actor, group: str, number: int, *, based_on: int | None = None) -> Revision:
        """Serve that revision's own content again, over the organisation's present one. See `publish` for the rest."""
        actor.require("admin")
        build = self._rebuilt(group, number)
        source, heirs = build.source, self._heirs(group, build)
        based_on = self._agreed(actor, group, source, f"Back to revision {number}", based_on)
        with self._audit.change(actor) as change:
            current = self._locked_group(change, group).revision
            if based_on not in (None, current):
                raise Conflict(f"Revision {current} was published meanwhile. Look at it before you roll back.")
            change.connection.execute(drafts.delete().filter_by(group_name=group, source=_stored(source), staged=True))
            self._check_inherits(change, group, build)
            return self._pass_on(
                change, self._issue(change, group, "rollback", f"Back to revision {number}", build), heirs
            )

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
            served = Bundle.from_trusted(current.bundle).content
            own = _own_part(change.connection, current, served)
            self._issue(change, group, "reissue", why, _Build(source, own, served, current.inherits))

    def draft(self, group: str) -> Draft | None:
        row = self._database.row(drafts.select().filter_by(group_name=group))
        if not row:
            return None
        source = Source.model_validate_json(row.source)
        return Draft(group, row.based_on, row.message, row.author, row.saved, row.staged, source, row.author_id)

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
            vet(source, self.inherited(group)[1])
        values = {"based_on": based_on, "message": message[:2000], "author": str(actor), "saved": now()}
        values |= {"author_id": actor.id, "staged": staged, "source": _stored(source)}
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

    def may_publish(self, actor: Actor, draft: Draft) -> bool:
        """Where a second person is needed, one admin stages a draft and only another publishes it."""
        return not self.needs_second_person or (draft.staged and draft.author_id not in (None, actor.id))

    def _agreed(self, actor: Actor, group: str, source: Source, message: str, based_on: int | None) -> int | None:
        """The revision that a publish must follow. If a second person has yet to agree, this stages it and raises."""
        if not self.needs_second_person:
            return based_on
        draft, current = self.draft(group), self.owner(group).revision
        if based_on not in (None, current):
            # Not left to the caller's own check, by when somebody may have published that very revision.
            raise Conflict(f"Revision {current} was published after this edit began. Start again from it.")
        if draft and draft.source == source and draft.based_on == current and self.may_publish(actor, draft):
            return current
        if draft and draft.source != source and draft.author_id != actor.id:
            raise Conflict(f"Staging this for a second person would replace a draft by {draft.author}.")
        version = draft.version if draft else ""
        self.save_draft(actor, group, source, message, based_on=current, staged=True, replaces=version)
        raise SecondPersonNeeded(
            "Publishing needs a second person, so this is now the group's staged draft. "
            "Another admin publishes it in the portal, or with `modgate policy publish --draft`."
        )

    def _owners(self) -> list[Group]:
        members = sa.select(sa.func.count()).where(
            devices.c.group_name == groups.c.name, devices.c.revoked.is_(None), devices.c.left.is_(None)
        )
        current = members.where(devices.c.bundle == revisions.c.digest)
        counts = members.scalar_subquery(), current.scalar_subquery()
        query = sa.select(groups.c.name, groups.c.epoch, groups.c.revision, *counts, revisions.c.inherits)
        query = query.select_from(groups.outerjoin(revisions, IS_CURRENT)).order_by(groups.c.name)
        return [Group(*row) for row in self._database.rows(query)]

    def _own_content(self, group: str, number: int) -> Content:
        revision, served = self.revision(group, number), self.content(group, number)
        with self._database.read() as connection:
            return _own_part(connection, revision, served)

    def _rebuilt(self, group: str, number: int) -> _Build:
        """That revision's own content as it was built then, over the organisation's present policy."""
        source, own = self.source(group, number), self._own_content(group, number)
        inherits, organisation = self.inherited(group)
        served = join(organisation, source, own).content
        if inherits:
            check_decides(served.pack)
        return _Build(source, own, served, inherits)

    def _heirs(self, name: str, build: _Build) -> dict[Group, _Build]:
        """If `build` is the organisation's, the next revision of each group. It is checked before any is issued."""
        heirs, checked = dict[Group, _Build](), set[str]()
        for group, joined in self.joined(build.served) if name == ORGANISATION else ():
            if (pack := joined.content.pack).digest not in checked:
                checked.add(pack.digest)
                with _blaming(group.name):
                    check_decides(pack)
            source, own = self.source(group.name, group.revision), self._own_content(group.name, group.revision)
            heirs[group] = _Build(source, own, joined.content, None)
        return heirs

    def _pass_on(self, change: Change, issued: Revision, heirs: Mapping[Group, _Build]) -> Revision:
        """Give the organisation's new revision to every group, in the same transaction. With no key, none gets it."""
        if issued.group_name == ORGANISATION and self.can_sign:
            serving = sa.select(groups.c.name, groups.c.revision).where(groups.c.name != ORGANISATION)
            current = {row.name: row.revision for row in change.connection.execute(serving) if row.revision}
            if current != {group.name: group.revision for group in heirs}:
                raise Conflict("A group published a revision while this was being checked. Publish this again.")
            for group, build in heirs.items():
                why = f"The organisation published its revision {issued.number}"
                self._issue(change, group.name, "inherit", why, replace(build, inherits=issued.number))
                # The group's own files are as they were, so its draft is no more out of date than before.
                in_step = drafts.update().filter_by(group_name=group.name, based_on=group.revision)
                change.connection.execute(in_step.values(based_on=group.revision + 1))
        return issued

    def _check_inherits(self, change: Change, name: str, build: _Build) -> None:
        if name != ORGANISATION and self._locked_group(change, ORGANISATION).revision != (build.inherits or 0):
            raise Conflict("The organisation published a revision while this was being checked. Try again.")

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
        build: _Build,
        signed: bytes | None = None,
    ) -> Revision:
        source, content = build.source, build.served
        self._keys.reload(change.connection)
        last = self._locked_group(change, group)
        bundle = Bundle(next_manifest(self._keys.organisation, last, facts_needed(content.pack)), content)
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
            mods={name: mod.required for name, mod in build.own.mods.items()},
            inherits=build.inherits,
            own_pack=build.own.pack.digest if build.inherits else None,
        )
        execute = change.connection.execute
        execute(revisions.insert(), {**vars(revision), "files": source.files, "bundle": archive})
        execute(groups.update().filter_by(name=group).values(revision=revision.number, changed=change.number))
        kept = [{"digest": pack.digest, "content": pack.to_json()} for pack in {content.pack, build.own.pack}]
        execute(self._database.upsert(packs).on_conflict_do_nothing(), kept)
        change.record(f"policy.{kind}", group, f"revision {revision.number}: {revision.message}".rstrip(": "))
        return revision


def next_manifest(organisation: str, group: Group, facts_version: int = FACTS_VERSION) -> Manifest:
    return Manifest(
        organisation=organisation,
        group=group.name,
        epoch=group.epoch,
        revision=group.revision + 1,
        facts_version=facts_version,
    )


def no_group(name: str) -> NotFound:
    return NotFound(f"There is no group {name[:80]!r}. An admin makes one in the portal, or with POST /v1/groups.")


def _own_part(connection: sa.Connection, revision: Revision | Row, served: Content) -> Content:
    """A revision's content without what it inherits."""
    if not revision.own_pack:
        return served
    stored = connection.execute(sa.select(packs.c.content).filter_by(digest=revision.own_pack)).scalar_one()
    return Content(Pack.from_json(stored), {name: served.mods[name] for name in revision.mods})


@contextlib.contextmanager
def _blaming(group: str) -> Iterator[None]:
    try:
        yield
    except PolicyError as error:
        faults = (f"In the group {group}, at {fault}" for fault in str(error).split("\n"))
        raise PolicyError("\n".join(faults)) from None


def _check_draft_is(change: Change, group: str, version: str | None) -> None:
    old = change.connection.execute(sa.select(drafts.c.saved, drafts.c.author).filter_by(group_name=group)).first()
    if old and version not in (None, old.saved.isoformat()):
        raise Conflict(f"{old.author} saved a draft after this edit began.")


def _check_is(wanted: Bundle, signed: Bundle) -> None:
    # A signer may ask for newer facts than the rules need, as an earlier release does, but never for older ones.
    facts_version = max(signed.manifest.facts_version, wanted.manifest.facts_version)
    if signed.manifest != wanted.manifest.model_copy(update={"facts_version": min(facts_version, FACTS_VERSION)}):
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

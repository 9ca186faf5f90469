"""A group's policy as it is being worked on: its draft if it has one, else what it serves."""

import hashlib
import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from modgate_core.portal.visits import Visit
from modgate_core.protocol import ORGANISATION
from modgate_core.services.policies import Draft, Group
from modgate_engine.bundles import Content, Source
from modgate_engine.bundles.inheritance import Joined, join
from modgate_engine.bundles.vetting import vet
from modgate_engine.errors import ModgateError

_passed: deque[tuple[bytes, str]] = deque(maxlen=8)
"""The sources that were vetted last. Only a pass is remembered: a failure may have been a time-out."""


@dataclass(frozen=True)
class Working:
    group: Group
    groups: list[Group]
    published: Source
    draft: Draft | None
    inherits: int | None
    organisation: Content | None
    """The organisation's policy, if this is a group's and there is one."""

    @classmethod
    def of(cls, visit: Visit, name: str) -> "Working":
        policies = visit.core.policies
        group = policies.owner(name)
        published = source_at(visit, name, group.revision)
        return cls(group, policies.groups(), published, policies.draft(name), *policies.inherited(name))

    @property
    def is_organisation(self) -> bool:
        return self.group.name == ORGANISATION

    def joined(self, source: Source | None = None) -> Joined:
        """What devices would get of this source, by default the working one. Raises PolicyError."""
        return join(self.organisation, source or self.source)

    def faults(self) -> list["Fault"]:
        """All that would keep it from being published, as far as its own files show."""
        inherited = self.organisation.pack.digest if self.organisation else ""
        key = hashlib.sha256(self.source.model_dump_json().encode()).digest(), inherited
        try:
            if key not in _passed:
                vet(self.source, self.organisation)
                _passed.append(key)
        except ModgateError as error:
            return faults_of(error)
        return []

    @property
    def source(self) -> Source:
        return self.draft.source if self.draft else self.published

    @property
    def version(self) -> str:
        return self.draft.version if self.draft else ""

    @property
    def based_on(self) -> int:
        return self.draft.based_on if self.draft else self.group.revision

    @property
    def is_stale(self) -> bool:
        return self.based_on != self.group.revision

    def save(self, visit: Visit, files: Mapping[str, str], *, include_default: bool | None = None) -> None:
        """Raises Conflict if the draft has changed since it was read."""
        include_default = self.source.include_default if include_default is None else include_default
        source = self.source.model_copy(update={"files": dict(files), "include_default": include_default})
        if source != self.source:
            message = self.draft.message if self.draft else ""
            visit.core.policies.save_draft(
                visit.actor, self.group.name, source, message, based_on=self.based_on, replaces=self.version
            )


@dataclass(frozen=True)
class Fault:
    file: str
    line: int
    message: str


def what_staging_awaits(visit: Visit) -> str:
    return f"Devices get it once {'a second admin publishes it' if visit.core.policies.can_sign else 'it is signed'}."


def source_at(visit: Visit, group: str, number: int) -> Source:
    """Before a group's first revision there is the default pack alone."""
    return visit.core.policies.source(group, number) if number else Source()


def faults_of(error: ModgateError) -> list[Fault]:
    places = [(re.fullmatch(r"(.+?):([0-9]{1,9}): (.*)", line), line) for line in str(error).split("\n")]
    return [Fault(found[1], int(found[2]), found[3]) if found else Fault("", 0, line) for found, line in places]

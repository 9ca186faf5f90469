"""A group's policy as it is being worked on: its draft if it has one, else what it serves."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass

from modgate_core.portal.visits import Visit
from modgate_core.services.policies import Draft, Group
from modgate_engine.bundles import Source
from modgate_engine.bundles.vetting import vet
from modgate_engine.errors import ModgateError


@dataclass(frozen=True)
class Working:
    group: Group
    groups: list[Group]
    published: Source
    draft: Draft | None

    @classmethod
    def of(cls, visit: Visit, name: str) -> "Working":
        policies = visit.core.policies
        group = policies.group(name)
        return cls(group, policies.groups(), source_at(visit, name, group.revision), policies.draft(name))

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

    def save(self, visit: Visit, files: Mapping[str, str]) -> None:
        """Raises Conflict if the draft has changed since it was read."""
        if files != self.source.files:
            source = self.source.model_copy(update={"files": dict(files)})
            message = self.draft.message if self.draft else ""
            visit.core.policies.save_draft(
                visit.actor, self.group.name, source, message, based_on=self.based_on, replaces=self.version
            )


@dataclass(frozen=True)
class Fault:
    file: str
    line: int
    message: str


def source_at(visit: Visit, group: str, number: int) -> Source:
    """Before a group's first revision there is the default pack alone."""
    return visit.core.policies.source(group, number) if number else Source()


def faults_in(source: Source) -> list[Fault]:
    """All that would keep it from being published."""
    try:
        _vet(source.model_dump_json())
    except ModgateError as error:
        return faults_of(error)
    return []


def faults_of(error: ModgateError) -> list[Fault]:
    places = [(re.fullmatch(r"(.+?):([0-9]{1,9}): (.*)", line), line) for line in str(error).split("\n")]
    return [Fault(found[1], int(found[2]), found[3]) if found else Fault("", 0, line) for found, line in places]


def rebased(
    base: Mapping[str, str], draft: Mapping[str, str], published: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """The published files with the draft's changes to `base` laid over them, and those that both sides changed."""
    changed = [path for path in sorted({*base, *draft}) if base.get(path) != draft.get(path)]
    files = {path: text for path, text in published.items() if path not in changed}
    files |= {path: draft[path] for path in changed if path in draft}
    return files, [path for path in changed if published.get(path) not in (base.get(path), draft.get(path))]


@functools.lru_cache(maxsize=4)
def _vet(source: str) -> None:
    """Only a pass is remembered: a failure may have been a time-out on a busy machine."""
    vet(Source.model_validate_json(source))

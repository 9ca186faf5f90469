"""What one agent session did, told from its records."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from modgate_engine.evidence.history import Entry


@dataclass(frozen=True)
class Stop:
    id: str
    effect: str
    rules: tuple[str, ...]
    summary: str
    outcome: str
    """What the host or the person made of an `ask`, if we heard."""


@dataclass
class Story:
    """Files, hosts and packages are those that the calls named, of the calls that went ahead."""

    id: str
    host: str = ""
    project: str = ""
    started: str = ""
    ended: str = ""
    calls: int = 0
    outcomes: dict[str, int] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    stops: list[Stop] = field(default_factory=list)


def tell(session: str, newest_first: Iterable[Entry]) -> Story:
    story, outcomes = Story(session), Counter[str]()
    named: dict[str, set[str]] = {"changed": set(), "deleted": set(), "hosts": set(), "packages": set()}
    for entry in newest_first:
        record = entry.record
        story.started, story.ended = record.time, story.ended or record.time
        if not record.is_call:
            continue
        facts = record.decision.facts or {}
        story.host, story.project = record.host or story.host, facts.get("project") or record.cwd or story.project
        story.calls += (record.kind, record.stage) == ("tool", "call") and not record.overrules
        outcomes.update([entry.outcome] if entry.outcome else [])
        if record.delivered != "pass":
            story.stops.append(
                Stop(record.id, record.delivered, record.decision.stopped_by, record.summary, entry.outcome)
            )
        if entry.went_ahead and facts:
            for kind, names in _named(facts).items():
                named[kind].update(names)
    story.stops.reverse()
    story.outcomes = dict(outcomes)
    story.changed, story.deleted, story.hosts, story.packages = map(sorted, named.values())
    return story


def _named(facts: Mapping[str, Any]) -> dict[str, list[str]]:
    """Records of facts version 1 have no endpoints and no packages."""
    paths = [path for path in facts["paths"] if path["place"] == "local" and not path["path"].startswith("/dev/")]
    paths = [path | {"path": path["path"].replace("$?", "(not known)")} for path in paths]
    return {
        "changed": [path["path"] for path in paths if path["access"] == "write"],
        "deleted": [path["path"] for path in paths if path["access"] == "delete" and path["state"] != "missing"],
        "hosts": [one["host"] for one in facts.get("endpoints", facts["urls"]) if one["host"]],
        "packages": [f"{one['ecosystem']}:{one['name']}" for one in facts.get("packages", ()) if one["name"]],
    }

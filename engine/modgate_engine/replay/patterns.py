"""Whether a pack's patterns would have matched a past call, as far as its record shows."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import re2

from modgate_engine.controls.beneath import paths_beneath
from modgate_engine.controls.lists import Check
from modgate_engine.controls.lookup import Lookup
from modgate_engine.errors import InputError
from modgate_engine.events import Event
from modgate_engine.evidence.records import Record
from modgate_engine.facts import TEXT_KINDS, Facts, StaticWorkspace, facts
from modgate_engine.redaction import REDACTED
from modgate_engine.rego.pack import Pack

# What a record has in place of a secret, or of a heredoc.
_GAP = re.compile(rf"{re.escape(REDACTED)}|\[\d+ characters, sha256 \w+\]".encode())


@dataclass(frozen=True)
class _NoDisk(StaticWorkspace):
    """Notes the files, such as scripts, whose text the call's facts may have drawn on."""

    wanted: list[str] = field(default_factory=list)

    def read(self, path: str) -> None:
        self.wanted.append(path)


class PastMatches:
    def __init__(self, pack: Pack, find_pack: Callable[[str], Pack | None]) -> None:
        self._patterns = _patterns(pack)
        self._digest = pack.digest
        self._find_pack = find_pack
        self._path_checks = _path_checks(pack)
        self._lookup = Lookup(self._path_checks)

    def of(self, record: Record) -> tuple[list[str], list[str]]:
        """The names of the patterns that match, and of those that may match in text which the record lacks."""
        matched, unsure = self._patterns_of(record)
        if not self._path_checks:
            return matched, unsure
        seen = [name for result in record.decision.layers for name in result.matches if name.startswith("paths.")]
        pasts = (self._find_pack(result.digest) for result in record.decision.layers)
        if not any(past and _path_checks(past) == self._path_checks for past in pasts):
            # Nobody looked on the disk of that time for these paths.
            again = _read_again(record, _NoDisk(home="/nonexistent", root=(record.decision.facts or {})["project"]))
            unsure += paths_beneath(self._lookup, again.trace) if again and again.trace else []
        return matched + seen, unsure

    def _patterns_of(self, record: Record) -> tuple[list[str], list[str]]:
        recorded = self._recorded(record) if self._patterns else {}
        matched = [name for name, pattern in self._patterns.items() if recorded.get(pattern)]
        new = {name: pattern for name, pattern in self._patterns.items() if pattern not in recorded}
        if not new:
            return matched, []
        texts, incomplete = _texts(record)
        unsure = []
        for name, (kind, regex) in new.items():
            verdicts = {_search(regex, text) for text in texts.get(kind, ())}
            if True in verdicts:
                matched.append(name)
            elif None in verdicts or kind in incomplete:
                unsure.append(name)
        return matched, unsure

    def _recorded(self, record: Record) -> dict[tuple[str, str], bool]:
        """The answers of the patterns that ran on the whole text at the time."""
        answers: dict[tuple[str, str], bool] = {}
        for result in record.decision.layers:
            past = self._find_pack(result.digest)
            patterns = self._patterns if result.digest == self._digest else _patterns(past) if past else {}
            answers |= {pattern: name in result.matches for name, pattern in patterns.items()}
        return answers


def _patterns(pack: Pack) -> dict[str, tuple[str, str]]:
    return {name: (pattern["on"], pattern["regex"]) for name, pattern in pack.data.get("patterns", {}).items()}


def _path_checks(pack: Pack) -> list[Check]:
    return [check for check in pack.controls if check["list"].startswith("paths.")]


def _search(regex: str, text: str) -> bool | None:
    """None if the answer lies in a gap."""
    encoded = text.encode(errors="replace")
    gaps = [gap.span() for gap in _GAP.finditer(encoded)]
    match = re2.search(regex.encode(), encoded)
    if match and all(match.end() <= start or end <= match.start() for start, end in gaps):
        return True
    return None if gaps else False


def _texts(record: Record) -> tuple[Mapping[str, Sequence[str]], set[str]]:
    """The call's texts by kind, gaps and all; and the kinds of which whole texts may be missing."""
    then = record.decision.facts or {}
    workspace = _NoDisk(home="/nonexistent", root=then["project"])
    if (now := _read_again(record, workspace)) is None:
        return {}, set(TEXT_KINDS)
    lacks_some = any(len(now.document[key]) != len(then[key]) for key in ("commands", "urls", "queries"))
    return now.texts, {"code", "query", "url", "content", "setting"} if workspace.wanted or lacks_some else set()


def _read_again(record: Record, workspace: _NoDisk) -> Facts | None:
    event = Event(record.tool, _with_gaps(record.decision.input), cwd=record.cwd, kind=record.kind, mod=record.mod)
    try:
        return facts(event, workspace)
    except InputError:
        return None


def _with_gaps(value: Any) -> Any:
    """A record's input, with a gap for each text of which only the length and digest were kept."""
    if isinstance(value, Mapping):
        if set(value) == {"length", "sha256"}:
            return REDACTED if value["length"] else ""
        return {key: _with_gaps(item) for key, item in value.items()}
    return [_with_gaps(item) for item in value] if isinstance(value, list) else value

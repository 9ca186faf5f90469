"""Deciding on core, through the same gate as the hook. Core never reads its own disk for a call's facts."""

import threading
from collections.abc import Mapping
from typing import Any

from modgate_core.errors import CoreError
from modgate_core.services.policies import Policies
from modgate_engine.decisions import Decision
from modgate_engine.events import Event
from modgate_engine.facts import StaticWorkspace, facts_schema
from modgate_engine.facts.plain import plain
from modgate_engine.facts.versions import neutral
from modgate_engine.gate.contained import ContainedGate, compile_apart
from modgate_engine.rego.pack import Pack

MAX_GATES = 4
HOME = "/home/dev"
PROJECT = "/home/dev/project"

_TYPES = {"string": str, "boolean": bool, "integer": int, "array": list, "object": dict}


class Trials:
    def __init__(self, policies: Policies) -> None:
        self._policies = policies
        self._lock = threading.Lock()
        self._gates: dict[str, ContainedGate] = {}

    def command(self, policy: str | Pack, command: str, *, cwd: str = PROJECT, branch: str = "") -> Decision:
        """Decide a shell command by a group's policy or by an unpublished pack, which may raise PolicyError."""
        return self.call(policy, Event("Bash", {"command": command}, cwd=cwd), branch=branch)

    def call(self, policy: str | Pack, event: Event, *, home: str = HOME, branch: str = "") -> Decision:
        return self._gate(policy).decide(event, StaticWorkspace(home, event.cwd, branch=branch))

    def facts(self, group: str, document: Mapping[str, Any]) -> Decision:
        """Decide facts from outside. Those left out are empty; an unknown or wrongly typed one is an error."""
        whole = _completed(document, facts_schema(), "input")
        return self._gate(group).decide_facts(whole, {"base": whole["matches"]})

    def close(self) -> None:
        with self._lock:
            while self._gates:
                self._gates.popitem()[1].close()

    def _gate(self, policy: str | Pack) -> ContainedGate:
        digest = self._policies.revision(policy).pack if isinstance(policy, str) else policy.digest
        with self._lock:
            if gate := self._gates.pop(digest, None):
                return self._gates.setdefault(digest, gate)
        if isinstance(policy, str):
            pack = self._policies.content(policy).pack
        else:
            compile_apart(pack := policy)
        made = ContainedGate(pack, check=False)
        with self._lock:
            if (gate := self._gates.setdefault(pack.digest, made)) is not made:
                made.close()
            if len(self._gates) > MAX_GATES:
                self._gates.pop(next(iter(self._gates))).close()
            return gate


def _completed(value: Any, schema: Mapping[str, Any], place: str) -> Any:
    """`value` as the gate needs its facts: every field present, and all text plain."""
    kinds = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
    if type(value) not in [_TYPES[kind] for kind in kinds]:
        raise CoreError(f"{place} must be of type {' or '.join(kinds)}.")
    if isinstance(value, list):
        return [_completed(item, schema["items"], f"{place}[{index}]") for index, item in enumerate(value)]
    if isinstance(value, dict) and "properties" in schema:
        known = schema["properties"]
        if unknown := sorted(value.keys() - known.keys()):
            raise CoreError(f"{place} has no fact {unknown[0][:80]!r}. It has: {', '.join(known)}.")
        return {
            name: _completed(value.get(name, neutral(part)), part, f"{place}.{name}") for name, part in known.items()
        }
    if isinstance(value, dict):
        others = schema["additionalProperties"]
        return {_text(name): _completed(item, others, f"{place}.{_text(name)}") for name, item in value.items()}
    if isinstance(value, int) and abs(value) >= 2**63:
        raise CoreError(f"{place} is too large a number; send it as text.")
    return _text(value) if isinstance(value, str) else value


def _text(value: str) -> str:
    return plain(value.encode(errors="replace").decode())

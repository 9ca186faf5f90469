"""The one gate: facts, then each layer's Rego, then modes. Every way of deciding comes through here."""

import hashlib
import json
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from modgate_engine.decisions import Decision, LayerResult, Mode, settle
from modgate_engine.errors import EvaluationError, InputError, PolicyError
from modgate_engine.events import Event
from modgate_engine.facts import DiskWorkspace, Workspace, facts
from modgate_engine.rego.layer import Layer
from modgate_engine.rego.pack import Pack


class Gate:
    """Decides calls in the caller's process. Threads may share one; they take turns.

    `base` is the default pack unless given. `user` and `project` are compiled apart and can only add findings.
    `profile` and `modes` are the choice of the base layer's owner, and hold over those in its data.

    Raises PolicyError, with file and line, if a pack does not load.
    """

    def __init__(
        self,
        base: Pack | None = None,
        user: Pack | None = None,
        project: Pack | None = None,
        *,
        profile: str | None = None,
        modes: Mapping[str, Mode] | None = None,
    ) -> None:
        base = base or Pack.default()
        packs = {"base": base, "user": user, "project": project}
        self._layers = {name: self._load(pack) for name, pack in packs.items() if pack}
        # A later layer's own modes reach its own findings only.
        owners_tables = [modes or {}, *_mode_tables(base, profile)]
        self._mode_tables = {
            name: owners_tables + ([] if name == "base" else _mode_tables(layer.pack, None))
            for name, layer in self._layers.items()
        }
        self._lock = threading.Lock()

    def _load(self, pack: Pack) -> Layer:
        from modgate_engine.rego.checks import check  # Slow to import, and a contained gate's child does without.

        check(pack)
        return Layer(pack)

    def decide(self, event: Event, workspace: Workspace | None = None) -> Decision:
        """Decide a call without running or recording it. A call that cannot be decided is denied, with the cause."""
        try:
            found = facts(event, workspace or DiskWorkspace(event.cwd, os.path.expanduser("~")))
        except InputError as error:
            return Decision.failure(f"The call cannot be read: {error}", "Correct the call and send it again.")
        matches = {name: layer.matches(found.texts) for name, layer in self._layers.items()}
        decision = self.decide_facts(found.document, matches)
        return replace(decision, input=found.call, fingerprint=_fingerprint(event, found.call, found.document))

    def decide_facts(self, document: Mapping[str, Any], matches: Mapping[str, Sequence[str]] | None = None) -> Decision:
        """Decide plain facts, such as a record's. `matches` gives the patterns that matched, by layer name."""
        results = []
        for name, layer in self._layers.items():
            matched = tuple((matches or {}).get(name, ()))
            try:
                with self._lock:
                    findings = layer.raised(document, matched)
            except EvaluationError as error:
                return Decision.failure(
                    f"The {name} policy gave no decision: {error}.", "Ask the user to correct that policy."
                )
            modes = {finding.id: mode_of(finding.id, self._mode_tables[name]) for finding in findings}
            changed: dict[str, Mode] = {rule: mode for rule, mode in modes.items() if mode != "enforce"}
            results.append(LayerResult(name, layer.pack.digest, matched, findings, changed))
        effect, findings = settle(results)
        return Decision(effect, findings, tuple(results), facts=document)


def mode_in(pack: Pack, rule: str) -> Mode:
    """The mode that a base pack's own data gives a rule."""
    return mode_of(rule, _mode_tables(pack, None))


def _mode_tables(pack: Pack, profile: str | None) -> list[Mapping[str, Mode]]:
    profiles = pack.data.get("profiles", {})
    name = profile or pack.data.get("profile", "default")
    if name != "default" and name not in profiles:
        raise PolicyError(f"the pack has no profile {name!r}; it has: {', '.join(sorted({'default', *profiles}))}")
    return [pack.data.get("modes", {}), profiles.get(name, {})]


def mode_of(rule: str, tables: Sequence[Mapping[str, Mode]]) -> Mode:
    family = rule.partition(".")[0] + ".*"
    return next((table[key] for table in tables for key in (rule, family) if key in table), "enforce")


def _fingerprint(event: Event, call: Mapping[str, Any], document: Mapping[str, Any]) -> str:
    """Covers what a call does and where. A model words `description` anew on each try, so that is left out."""
    doing = {"command": call.get("command")} if event.tool == "Bash" else call
    # With these in, an exception does not follow a link, a script or a branch that has been changed since.
    paths = [(path["path"], path["access"]) for path in document["paths"]]
    reach = [document[name] for name in ("branch", "commands", "urls", "queries")]
    identity = [event.kind, event.tool, event.cwd, event.mod and event.mod.name, doing, paths, reach]
    return hashlib.sha256(json.dumps(identity, sort_keys=True, default=repr).encode()).hexdigest()

"""The gate works out a call's facts, evaluates each layer's Rego, and applies modes. Every decision comes from here."""

import hashlib
import json
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from modgate_engine.decisions import Decision, LayerResult, Mode, marks_of, mode_of, settle
from modgate_engine.errors import EvaluationError, InputError, PolicyError
from modgate_engine.events import Event
from modgate_engine.facts import DiskWorkspace, Workspace, facts
from modgate_engine.facts.versions import first_version, upgraded
from modgate_engine.facts.vocabulary import Vocabulary
from modgate_engine.rego.layer import Layer
from modgate_engine.rego.pack import Pack


class Gate:
    """Decides calls in the caller's process. Threads may share one; they take turns.

    `base` is the default pack unless given. `user` and `project` are compiled apart and can only add findings.
    `profile` and `modes` are chosen by whoever owns the base layer, and override those in that pack's data.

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
        # The base's modes apply to every layer. The user's and the project's apply only to their own findings.
        owners_tables = [modes or {}, *_mode_tables(base, profile)]
        self._mode_tables = {
            name: owners_tables + ([] if name == "base" else _mode_tables(layer.pack, None))
            for name, layer in self._layers.items()
        }
        self._vocabulary = Vocabulary.of(base.data)
        self._lock = threading.Lock()

    def _load(self, pack: Pack) -> Layer:
        from modgate_engine.rego.checks import check  # Slow to import, and a ContainedGate's child skips it.

        check(pack)
        return Layer(pack)

    def decide(self, event: Event, workspace: Workspace | None = None) -> Decision:
        """Decide a call without running or recording it. A call that cannot be decided is denied, with the cause."""
        try:
            found = facts(
                event,
                workspace or DiskWorkspace(event.cwd, os.path.expanduser("~"), start=event.project),
                self._vocabulary,
            )
        except InputError as error:
            return Decision.failure(f"The call cannot be read: {error}", "Correct the call and send it again.")
        matches = {
            name: layer.matches(found.texts) + layer.found_on_disk(found) for name, layer in self._layers.items()
        }
        decision = self._evaluate(found.document, matches)
        fingerprint = _fingerprint(event, found.call, found.document)
        return replace(decision, input=found.call, fingerprint=fingerprint, stakes=found.stakes)

    def decide_facts(self, document: Mapping[str, Any], matches: Mapping[str, Sequence[str]] | None = None) -> Decision:
        """Decide plain facts, such as a record's. `matches` gives the patterns that matched, by layer name.

        Facts of an earlier version get neutral values in the fields that they lack.
        """
        return self._evaluate(upgraded(document), matches or {})

    def _evaluate(self, document: Mapping[str, Any], matches: Mapping[str, Sequence[str]]) -> Decision:
        results = []
        for name, layer in self._layers.items():
            matched = tuple(matches.get(name, ()))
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
        return Decision(effect, findings, tuple(results), facts=document, marks=marks_of(results))


def mode_in(pack: Pack, rule: str) -> Mode:
    """The mode that a base pack's own data gives a rule."""
    return mode_of(rule, _mode_tables(pack, None))


def _mode_tables(pack: Pack, profile: str | None) -> list[Mapping[str, Mode]]:
    profiles = pack.data.get("profiles", {})
    name = profile or pack.data.get("profile", "default")
    if name != "default" and name not in profiles:
        raise PolicyError(f"the pack has no profile {name!r}; it has: {', '.join(sorted({'default', *profiles}))}")
    return [pack.data.get("modes", {}), profiles.get(name, {})]


def _fingerprint(event: Event, call: Mapping[str, Any], document: Mapping[str, Any]) -> str:
    """A digest of what a call does and where, by which an exception recognises the same call again.

    A shell call's `description` is left out, because a model words it anew on each try.
    """
    doing = {"command": call.get("command")} if event.tool == "Bash" else call
    # The paths, commands and branch count too, so an exception stops fitting once a link, script or branch changes.
    paths = [(path["path"], path["access"]) for path in document["paths"]]
    # Only the fields of version 1 count, so that stored exceptions and grants stay valid.
    reach = [first_version(document, name) for name in ("branch", "commands", "urls", "queries")]
    identity = [event.kind, event.tool, event.cwd, event.mod and event.mod.name, doing, paths, reach]
    return hashlib.sha256(json.dumps(identity, sort_keys=True, default=repr, check_circular=False).encode()).hexdigest()

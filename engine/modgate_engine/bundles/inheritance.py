"""Laying the organisation's policy under a group's, so that the group can add to it and cannot weaken it. No I/O.

The two become one pack, which any device and stock OPA evaluate like every other. Three things keep it as strict as
the organisation's pack alone: that pack's modules and data go in unchanged, the group may define nothing that they
read, and each of their rules runs in the stricter of the two modes.
"""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from modgate_engine.bundles.bundle import Content
from modgate_engine.bundles.source import Source
from modgate_engine.controls.lists import Check
from modgate_engine.decisions import Mode
from modgate_engine.errors import PolicyError
from modgate_engine.gate.gate import mode_in
from modgate_engine.rego.catalogue import catalogue
from modgate_engine.rego.checks import computes_ids, settings
from modgate_engine.rego.index import EFFECTS
from modgate_engine.rego.pack import CONTROLS_FILE, DECISION_FILE, RAISED_FILE, Pack
from modgate_engine.rego.reading import references
from modgate_engine.rego.syntax.parser import parse
from modgate_engine.rego.syntax.tree import Module, Path

FOLDER = "organisation/"
"""In the joined pack, the organisation's files have this before their names."""
SUFFIX = ".organisation"
"""Where both have a control with one id in different modes, this tells the organisation's findings from the group's."""

_STRICTNESS = ("off", "shadow", "warn", "ask", "approve", "deny")
_GENERATED = (DECISION_FILE, RAISED_FILE, CONTROLS_FILE)


@dataclass(frozen=True)
class _Rules:
    effects: Mapping[str, Collection[str]]
    """The effects with which each id is raised."""
    computes_ids: bool
    """If so, there may be ids besides those."""


@dataclass(frozen=True)
class _ByDigest:
    digest: str
    pack: Pack = field(compare=False)


@dataclass(frozen=True)
class Joined:
    content: Content
    overruled: dict[str, Mode]
    """The rules that the group alone would run in a weaker mode, each with the organisation's mode, which holds."""
    ignored: list[str]
    """A sentence for each entry in the group's `modes` that has no effect."""


def join(organisation: Content | None, source: Source, own: Content | None = None) -> Joined:
    """`own` is what `source` built when it was published, if it was. Raises PolicyError if the two collide."""
    own = own or source.content()
    if organisation is None or _is_empty(organisation):
        return Joined(own, {}, [])
    under = organisation.pack
    if clashing := [name for name, mod in own.mods.items() if organisation.mods.get(name, mod) != mod]:
        raise PolicyError(f"mods/{clashing[0]}: the organisation has another mod of this name; rename or remove yours")
    added = Pack.of(source.files) if source.include_default and _has_default(under) else own.pack
    modes = _Modes(under, own.pack, added)
    modules, data = _rules_and_data(under, added)
    if under.controls or added.controls:
        if "controls" in data:
            raise PolicyError("data.json:1: `controls` is the key that controls.toml fills; rename it")
        newest, checks = added if added.controls else under, [*added.controls, *map(modes.renamed, under.controls)]
        modules[CONTROLS_FILE] = newest.modules[CONTROLS_FILE]
        data["controls"] = newest.data["controls"] | {"checks": checks}
    data["modes"] = modes.settled
    pack = Pack({**modules, **source.files}, Pack.of(modules).modules, data)
    return Joined(Content(pack, {**own.mods, **organisation.mods}), modes.overruled, modes.ignored)


def _is_empty(content: Content) -> bool:
    return not content.mods and content.pack.modules.keys() <= {DECISION_FILE, RAISED_FILE}


def _has_default(pack: Pack) -> bool:
    return any(f"default/{name}" in pack.modules for name in Pack.default().modules)


def _rules_and_data(under: Pack, added: Pack) -> tuple[dict[str, str], dict[str, Any]]:
    """Both sides' modules and data, without the settings. What both say alike is taken once."""
    inherited = {FOLDER + name: text for name, text in under.modules.items() if name not in _GENERATED}
    taken, texts = _taken(under), set(inherited.values())
    modules = {name: text for name, text in added.modules.items() if name not in _GENERATED and text not in texts}
    for name, text in modules.items():
        if name in inherited:
            raise PolicyError(f"{name}:1: the organisation's file goes by this name; rename yours")
        for path, line in _defined(parse(name, text)):
            if _overlaps(path, taken):
                raise PolicyError(f"{name}:{line}: {_belongs(path)}; rename it, or use another package")
    return modules | inherited, _merged(_plain_data(under), _plain_data(added), taken, ())


def _plain_data(pack: Pack) -> dict[str, Any]:
    apart = ("modes", "profile", "profiles", *(["controls"] if pack.controls else []))
    return {key: value for key, value in pack.data.items() if key not in apart}


def _taken(pack: Pack) -> set[Path]:
    """Every place under `data` that the pack's rules define or could read, apart from their sets of findings."""
    taken: set[Path] = {("modgate", "raised")}
    for module in (parse(name, text) for name, text in pack.modules.items() if name != RAISED_FILE):
        called = (node.value for rule in module.rules for node in rule.walk() if node.kind == "call")
        for path in filter(None, (*references(module), *called)):
            # A bare name may mean a rule of the same package, which another file could define.
            taken.add(path[1:] if path[0] == "data" else (*module.package, path[0]))
        taken.update(path for path, _ in _defined(module) if not _is_findings(path))
    return taken


def _defined(module: Module) -> Iterator[tuple[Path, int]]:
    return (((*module.package, *rule.head.path()), rule.line) for rule in module.rules)


def _is_findings(path: Path) -> bool:
    return path[:2] == ("modgate", "rules") and path[-1] in EFFECTS


def _overlaps(path: Path, taken: set[Path]) -> bool:
    return any(path[: len(other)] == other[: len(path)] for other in taken)


def _merged(under: Mapping[str, Any], added: Mapping[str, Any], taken: set[Path], place: Path) -> dict[str, Any]:
    merged = dict(under)
    for key, value in added.items():
        path, held = (*place, key), under.get(key, {})
        if key in under and held == value:
            continue
        is_branch = isinstance(held, dict) and isinstance(value, dict) and value and place != ("patterns",)
        if is_branch:
            merged[key] = _merged(held, value, taken, path)
        elif key in under or _overlaps(path, taken):
            raise PolicyError(f"data.json:1: {_belongs(path)}; remove it, or change it there")
        else:
            merged[key] = value
    return merged


def _belongs(path: Path) -> str:
    return f"`data.{'.'.join(path)}` is set or read by the organisation's policy, so a group cannot define it"


class _Modes:
    """The mode of each rule of the joined pack.

    `own` is the group's whole pack. `added` is the same, but without the default pack if the organisation brings that.
    """

    def __init__(self, under: Pack, own: Pack, added: Pack) -> None:
        self._under, self._own, self._chosen = under, own, own.data.get("modes", {})
        self._inherited, raised = _rules_of(under), _rules_of(own)
        # A group that has chosen no profile runs the default pack as the organisation does.
        from_default = _rules_of(Pack.default()).effects.keys() if added is not own else set[str]()
        self._owned = raised.effects.keys() - from_default
        self._profiled = raised.effects.keys() if "profile" in added.data else set[str]()
        shared = {check["id"] for check in under.controls} & {check["id"] for check in added.controls}
        # Only a control can be given another id, so an id that the organisation's Rego may raise stays as it is.
        shared -= {rule for rule in shared if any(f'"{rule}"' in text for text in under.modules.values())}
        self._apart = {rule for rule in shared if mode_in(under, rule) != mode_in(own, rule)}

        rules = {*self._inherited.effects, *self._owned}
        if self._inherited.computes_ids or raised.computes_ids:
            rules |= {*under.data.get("modes", {}), *self._chosen}  # Any of these may name a computed id.
        self.overruled: dict[str, Mode] = {}
        self.settled = {rule: self._settle(rule) for rule in sorted(rules)}
        self.settled |= {rule + SUFFIX: mode_in(under, rule) for rule in self._apart}
        self._known = {*rules, *map(_family, rules)}

    @property
    def ignored(self) -> list[str]:
        weaker = [
            f"the organisation runs `{rule}` in the mode `{floor}`, and a group can only tighten that"
            for rule, floor in self.overruled.items()
            if rule in self._chosen
        ]
        unknown = [rule for rule in self._chosen if rule not in self._known]
        return weaker + [f"neither the group nor the organisation has a rule `{rule}`" for rule in unknown]

    def renamed(self, check: Check) -> Check:
        """One of the organisation's controls, as the joined pack holds it."""
        return check | {"id": check["id"] + SUFFIX * (check["id"] in self._apart), "file": FOLDER + check["file"]}

    def _settle(self, rule: str) -> Mode:
        wanted, floor = mode_in(self._own, rule), mode_in(self._under, rule)
        if rule in self._apart or not (rule in self._inherited.effects or self._inherited.computes_ids):
            return wanted
        if not (rule in self._owned or rule in self._profiled or {rule, _family(rule)} & self._chosen.keys()):
            return floor
        effects = self._inherited.effects.get(rule, EFFECTS)
        if all(_strictness(wanted, effect) >= _strictness(floor, effect) for effect in effects):
            return wanted
        self.overruled[rule] = floor
        return floor


def _strictness(mode: Mode, effect: str) -> int:
    return _STRICTNESS.index(effect if mode == "enforce" else mode)


def _family(rule: str) -> str:
    return rule.partition(".")[0] + ".*"


def _rules_of(pack: Pack) -> _Rules:
    """Raises PolicyError if the pack does not pass its checks. Its modes may name rules that it does not have."""
    if faults := [str(problem) for problem in settings.problems(pack, None)]:
        raise PolicyError("\n".join(faults))
    bare = Pack(pack.files, pack.modules, {key: value for key, value in pack.data.items() if key != "modes"})
    return _read_rules(_ByDigest(bare.digest, bare))


@functools.lru_cache(maxsize=16)
def _read_rules(key: _ByDigest) -> _Rules:
    effects = defaultdict[str, set[str]](set)
    for entry in catalogue(key.pack):
        effects[entry.id].add(entry.effect)
    return _Rules(dict(effects), computes_ids(key.pack))

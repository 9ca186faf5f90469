"""A small part of the default pack, which is enough to tell that an ordinary call raises no finding.

regopy goes over a whole compiled pack before each query, and then runs every rule. Most calls have only commands and
paths, and most rules look at other facts. So a screen holds only the rules that can hit such a call. If one of them
does, the whole pack is evaluated as usual. The screen is cut from the pack's own text, and no rule is rewritten.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from modgate_engine.errors import EvaluationError
from modgate_engine.rego.evaluator import Evaluator
from modgate_engine.rego.index import EFFECTS
from modgate_engine.rego.pack import Pack
from modgate_engine.rego.syntax.parser import parse
from modgate_engine.rego.syntax.tree import Module, Node, Path, Rule

_RARE = ("actions", "urls", "env", "queries", "credentials", "secrets", "unresolved")
ABSENT = ((*_RARE, "paths"), _RARE)
"""For each screen, smallest first, the facts that are empty in the calls that it serves."""

_FINDING = ("data", "modgate", "lib", "finding")
_ENTRYPOINT = "modgate/screen/is_clear"


class Screen:
    """Only for the default pack's modules, which use no `with` and name each rule that they read."""

    def __init__(self, pack: Pack, absent: tuple[str, ...]) -> None:
        self._absent = absent
        rules = _Rules(pack.modules, absent)
        watched = list(dict.fromkeys(rules.watched()))
        conditions = "".join(f"\tcount({'.'.join(path)}) == 0\n" for path in watched)
        screen = f"package modgate.screen\n\nis_clear if {{\n{conditions}}} else := false\n"
        modules = {**rules.needed_for(watched), "modgate/screen.rego": screen}
        self._evaluator = Evaluator(modules, pack.data, [_ENTRYPOINT])

    def serves(self, document: Mapping[str, Any]) -> bool:
        return all(document.get(name) == [] for name in self._absent)

    def clears(self, document: Mapping[str, Any]) -> bool:
        """Whether the pack surely raises nothing for a call that this screen serves."""
        try:
            return self._evaluator.evaluate(_ENTRYPOINT, document) is True
        except EvaluationError:
            return False


class _Rules:
    """A pack's rules by their full paths, such as `data.modgate.lib.listed`."""

    def __init__(self, sources: Mapping[str, str], absent: tuple[str, ...]) -> None:
        self._sources = sources
        self._empty = {("input", name) for name in absent}
        self._modules = {name: parse(name, text) for name, text in sources.items()}
        self._by_path: dict[Path, list[Rule]] = defaultdict(list)
        for module in self._modules.values():
            for rule in module.rules:
                self._by_path[_resolved((rule.name,), module)].append(rule)

    def watched(self) -> Iterator[Path]:
        """Collections of which one at least has an item whenever the pack raises a finding."""
        for path, rules in self._by_path.items():
            if path[1:3] == ("modgate", "rules") and path[-1] in EFFECTS:
                for rule in rules:
                    value = rule.branches[0].value
                    if value and value.kind == "call" and self._path(value, rule) == _FINDING:
                        yield from self._sources_of(value.parts[1:2], rule, path)
                    else:
                        yield path

    def needed_for(self, paths: list[Path]) -> dict[str, str]:
        """The modules, without the rules that these paths do not depend on."""
        needed: set[Rule] = set()
        waiting = list(paths)
        while waiting:
            path = waiting.pop()
            for rule in (rule for end in range(len(path)) for rule in self._by_path.get(path[: end + 1], ())):
                if rule not in needed:
                    needed.add(rule)
                    waiting += {self._path(node, rule) for node in rule.walk()}
        return {name: self._only(needed, self._modules[name]) for name in sorted({rule.file for rule in needed})}

    def _only(self, needed: set[Rule], module: Module) -> str:
        lines = self._sources[module.file].split("\n")
        starts = [*(rule.line - 1 for rule in module.rules), len(lines)]
        kept = lines[: starts[0]]
        for rule, start, end in zip(module.rules, starts, starts[1:], strict=False):
            kept += lines[start:end] if rule in needed else []
        return "\n".join(kept) + "\n"

    def _sources_of(self, lists: tuple[Node, ...], rule: Rule, otherwise: Path) -> Iterator[Path]:
        """The rules from which these lists get their items. `otherwise` stands for a list that is no rule."""
        for node in lists:
            path = self._path(node, rule)
            if node.kind == "call" and node.value == ("array", "concat"):
                yield from self._sources_of(node.parts, rule, otherwise)
            elif node.kind == "call" and node.value == ("array", "flatten") and node.parts[0].kind == "array":
                yield from self._sources_of(node.parts[0].parts, rule, otherwise)
            elif node.kind == "comprehension" and self._goes_through_nothing(node, rule):
                continue
            elif node.kind == "call" or len(node.steps()) != len(node.path()):
                yield otherwise
            elif path not in self._empty:
                named = self._by_path.get(path, [])
                value = _only_value(named)
                yield from self._sources_of((value,), named[0], path) if value else [otherwise]

    def _goes_through_nothing(self, comprehension: Node, rule: Rule) -> bool:
        first = comprehension.parts[-1].parts[0]
        return first.kind == "some-in" and not any(self._sources_of(first.parts[-1:], rule, ("unknown",)))

    def _path(self, node: Node, rule: Rule) -> Path:
        return _resolved(node.value if node.kind == "call" else node.path(), self._modules[rule.file])


def _only_value(rules: list[Rule]) -> Node | None:
    """The value of a name that is defined once, as `name := value`, without conditions."""
    if len(rules) != 1 or rules[0].is_set or rules[0].head.kind != "var" or rules[0].branches[0].body:
        return None
    return rules[0].branches[0].value


def _resolved(path: Path, module: Module) -> Path:
    if not path or path[0] in ("data", "input"):
        return path
    if path[0] in module.imports:
        return (*module.imports[path[0]].path(), *path[1:])
    return ("data", *module.package, *path)

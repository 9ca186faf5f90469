"""A pack's modules and data as one name space."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from modgate_engine.rego.checks import shapes
from modgate_engine.rego.checks.problems import Problem, quoted
from modgate_engine.rego.checks.shapes import Shapes
from modgate_engine.rego.syntax.tree import Module, Node, Path, Rule


class Program:
    """Paths are whole: `("data", "modgate", "rules", "git", "deny")`."""

    def __init__(self, modules: Sequence[Module], data: Mapping[str, Any]) -> None:
        self.modules = {module.file: module for module in modules}
        self.rules: dict[Path, list[Rule]] = {}
        self.beneath: dict[Path, set[str]] = defaultdict(set)
        """The next names on the way to a rule."""
        self.data = shapes.of_value(data, "data")
        for module in modules:
            for rule in module.rules:
                path = self.path_of(rule)
                self.rules.setdefault(path, []).append(rule)
                for length in range(1, len(path)):
                    self.beneath[path[:length]].add(path[length])

    def path_of(self, rule: Rule) -> Path:
        return ("data", *self.modules[rule.file].package, *rule.head.path())

    def resolve(self, file: str, names: Path) -> Path | None:
        """The whole path of a reference that starts with no local variable."""
        module = self.modules[file]
        imported = module.imports.get(names[0])
        if imported and imported.path()[0] in ("input", "data"):
            return (*imported.path(), *names[1:])
        if names[0] in ("input", "data"):
            return names
        package = ("data", *module.package)
        return (*package, *names) if names[0] in self.names_in(module) else None

    def names_in(self, module: Module) -> set[str]:
        """The rules of a module's package, from all its files."""
        return self.beneath.get(("data", *module.package), set())

    def data_at(self, path: Path) -> Shapes:
        """The data under a path; nothing if there is none."""
        found = self.data
        for name in path[1:]:
            found = found[0].fields.get(name, ()) if found else ()
        return found

    def conflicts(self) -> Iterator[Problem]:
        """Definitions that cannot stand together, and imports that name nothing."""
        for path, (first, *others) in self.rules.items():
            if self.data_at(path):
                yield _at(first, f"`{'.'.join(path)}` is both a rule and data; rename one")
            for rule in others:
                if _form(rule) != _form(first):
                    place = f"{first.file}:{first.line}"
                    yield _at(rule, f"`{rule.name}` is {_form(rule)} here and {_form(first)} at {place}; rename one")
            defaults = [rule for rule in (first, *others) if rule.is_default]
            yield from (_at(rule, f"`{rule.name}` has two defaults; remove one") for rule in defaults[1:])
            fixed = [rule for rule in (first, *others) if _is_constant(rule)]
            yield from (_at(rule, f"`{rule.name}` is set twice in its package; rename one") for rule in fixed[1:])
        for module in self.modules.values():
            for target in module.imports.values():
                if target.path()[0] not in ("input", "data", "future", "rego"):
                    advice = f"write `import data.{target.text}`"
                    yield Problem(module.file, target.line, f"{quoted(target.text)} cannot be imported; {advice}")


def _form(rule: Rule) -> str:
    if rule.parameters is not None:
        return f"a function of {len(rule.parameters)}"
    return "an object" if rule.keys else "a set" if rule.is_set else "a single value"


def _is_constant(rule: Rule) -> bool:
    value: Node | None = rule.branches[0].value
    return _form(rule) == "a single value" and not rule.is_default and bool(value) and not rule.branches[0].body


def _at(rule: Rule, message: str) -> Problem:
    return Problem(rule.file, rule.line, message)

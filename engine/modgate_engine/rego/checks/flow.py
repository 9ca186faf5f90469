"""Follow values through rules, bodies and functions, and report what can never work.

Nothing is reported of a value whose shape is not known: a doubt never refuses a pack.
"""

from collections.abc import Sequence

from modgate_engine.rego.checks import comparisons, negation, shapes
from modgate_engine.rego.checks.problems import Problem, quoted
from modgate_engine.rego.checks.program import Program
from modgate_engine.rego.checks.scope import Scope, Unbound
from modgate_engine.rego.checks.shapes import ANY, BOOLEAN, NUMBER, Shape, Shapes, union
from modgate_engine.rego.checks.terms import Terms
from modgate_engine.rego.syntax.tree import Node, Path, Rule

MAX_CALL_SHAPES = 256
"""A function is followed anew for each set of arguments, up to this many."""


class Flow(Terms):
    def __init__(self, program: Program, facts: Shapes) -> None:
        super().__init__(program, facts)
        self.used: set[Path] = set()
        """The rules that another rule refers to."""
        self.values: dict[Rule, Shapes] = {}
        """What each definition gives; for a set, what it adds."""
        self._results: dict[Path, dict[tuple[Shapes, ...], Shapes]] = {}
        self._under_way: list[Path] = []

    def run(self) -> None:
        # Functions come last, so that only those that nothing calls are followed with unknown arguments.
        for path, rules in sorted(self.program.rules.items(), key=lambda item: item[1][0].parameters is not None):
            if path not in self._results:
                self._result(path, (ANY,) * len(rules[0].parameters or ()))

    def rule(self, path: Path, arguments: tuple[Shapes, ...], node: Node, scope: Scope) -> Shapes:
        self.used.add(path)
        if path in self._under_way:
            self.report(node, scope, f"`{path[-1]}` depends on itself, which Rego forbids; use `walk` or a table")
            return ANY
        if len(self._results.get(path, ())) >= MAX_CALL_SHAPES:
            arguments = (ANY,) * len(arguments)
        return self._result(path, arguments)

    def use_all(self, prefix: Path) -> None:
        self.used.update(path for path in self.program.rules if path[: len(prefix)] == prefix)

    def _result(self, path: Path, arguments: tuple[Shapes, ...]) -> Shapes:
        results = self._results.setdefault(path, {})
        if arguments not in results:
            rules = self.program.rules[path]
            has_default = any(rule.is_default for rule in rules)
            self._under_way.append(path)
            self.values |= {rule: self._definition(rule, arguments, has_default) for rule in rules}
            self._under_way.pop()
            result = union(*(self.values[rule] for rule in rules))
            if rules[0].is_set:
                result = (Shape("set", items=result),)
            for _ in rules[0].keys:
                result = (Shape("object", items=result),)
            results[arguments] = result
        return results[arguments]

    def _definition(self, rule: Rule, arguments: tuple[Shapes, ...], has_default: bool) -> Shapes:
        values = []
        for branch in rule.branches:
            scope = Scope(rule.file, has_fallback=has_default or len(rule.branches) > 1)
            try:
                for parameter, argument in zip(rule.parameters or (), arguments, strict=False):
                    self._declare(parameter, argument, scope)
                scope = self.body(branch.body, scope) if branch.body else scope
                for key in rule.keys:
                    self.term(key, scope, may_loop=True)
                values.append(self.term(branch.value, scope, may_loop=True) if branch.value else BOOLEAN)
            except Unbound as unbound:
                self.report(unbound.node, scope, str(unbound))
                values.append(ANY)
        return union(*values)

    def body(self, body: Node, scope: Scope) -> Scope:
        """Rego orders statements by what they need, so one that comes too early is tried again later."""
        waiting: Sequence[Node] = body.parts
        if body.value == "bare" and waiting[0].kind == "with" and waiting[0].parts[0].kind == "with":
            self.report(body, scope, "regopy needs braces around a condition with two `with`; write `if { ... }`")
        while waiting:
            failures = {}
            for statement in waiting:
                attempt = scope.copy()
                try:
                    self._statement(statement, attempt)
                except Unbound as unbound:
                    failures[statement] = unbound
                    continue
                scope = attempt
                if statement.kind != "not":
                    scope.held += (statement,)
            if len(failures) == len(waiting):
                raise failures[waiting[0]]
            waiting = list(failures)
        return scope

    def _statement(self, node: Node, scope: Scope) -> None:
        scope.statement = node
        match node.kind, node.value:
            case "some", _:
                for name in node.parts:
                    self._declare(name, None, scope)
            case "some-in", _:
                self._iterate(node, self.term(node.parts[-1], scope, may_loop=True), scope)
            case "every", _:
                self._every(*node.parts, scope=scope)
            case "not", _:
                self._statement(node.parts[0], scope.negation())
                self.report(node, scope, negation.hazard(node.parts[0], self.uncertain, scope))
            case "with", _:
                self._replace(node, scope)
            case "operator", ":=":
                self._declare(node.parts[0], self.term(node.parts[1], scope, may_loop=True), scope)
            case "operator", "=":
                self._unify(node, *node.parts, scope=scope)
            case "call", _:
                self.call(node, scope, is_statement=True)
            case _:
                self.term(node, scope, may_loop=True)

    def _every(self, iteration: Node, body: Node, *, scope: Scope) -> None:
        found = self.term(iteration.parts[-1], scope, may_loop=True)
        inner = scope.nested()
        inner.in_every = True
        self._iterate(iteration, found, inner)
        for name in sorted(inner.declared - {node.value for node in body.walk() if node.kind == "var"}):
            self.report(iteration, scope, f"`{name}` is never used, so OPA refuses this; use it, or write `_`")
        self.body(body, inner)

    def _iterate(self, node: Node, found: Shapes, scope: Scope) -> None:
        *key, value, collection = node.parts
        self.doubt(node, scope, comparisons.not_a_collection(collection, found))
        if key:
            kinds = shapes.types(found)
            self._declare(key[0], NUMBER if kinds == {"array"} else ANY, scope)
        self._declare(value, shapes.members(found), scope)
        earlier = [held.parts[-1].text for held in scope.held if held.kind == "some-in"]
        if collection.text in earlier and shapes.are_facts(found) and collection.path()[:1] != ("input",):
            message = f"a second loop over {quoted(collection.text)} is very slow on long lists; move one to a function"
            self.problems.add(Problem(scope.file, node.line, message, refused=False))

    def _replace(self, node: Node, scope: Scope) -> None:
        statement, target, replacement = node.parts
        if target.text == "input":
            advice = "write `with input.FIELD as`, or move this to a file named `*_test.rego`"
            self.report(target, scope, f"`with input as` crashes regopy; {advice}")
        name = replacement.path()
        if not (name and name[0] not in scope.variables and self.is_function(name, scope)):
            self.term(replacement, scope)
        self._statement(statement, scope)

    def _unify(self, node: Node, left: Node, right: Node, *, scope: Scope) -> None:
        if left.kind == right.kind == "array" and len(left.parts) == len(right.parts):
            for pair in zip(left.parts, right.parts, strict=True):
                self._unify(node, *pair, scope=scope)
        elif self.is_open(left, scope):
            self.bind(left, self.term(right, scope, may_loop=True), scope)
        elif self.is_open(right, scope):
            self.bind(right, self.term(left, scope, may_loop=True), scope)
        else:
            found = [self.term(side, scope, may_loop=True) for side in (left, right)]
            self.doubt(node, scope, comparisons.never_equal(left, right, *found))
            kinds = {left.kind, right.kind}
            is_local = left.text in scope.variables or right.text in scope.variables
            if (is_local and "scalar" in kinds) or (scope.negated and "call" in kinds):
                self.report(node, scope, f"regopy does not compare in {quoted(node.text)}; write `==`")

    def _declare(self, pattern: Node, value: Shapes | None, scope: Scope) -> None:
        for name in self.names_in(pattern):
            if name.value in scope.declared or name.value in ("input", "data"):
                self.report(name, scope, f"`{name.value}` has a value already; use a new name, or `==` to compare")
            if name.value != "_":
                scope.declared |= {name.value}
                scope.hidden -= {name.value}
                scope.variables[name.value] = None
        if pattern.kind in ("index", "call"):
            self.report(pattern, scope, f"{quoted(pattern.text)} cannot be assigned; write `==` to compare")
        elif value is not None:
            self.bind(pattern, value, scope)

"""The shape of each term, and the faults that show in it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator

from modgate_engine.facts.versions import version_of
from modgate_engine.rego.checks import builtins, calls, comparisons, shapes
from modgate_engine.rego.checks.problems import Problem, quoted, suggestion
from modgate_engine.rego.checks.program import Program
from modgate_engine.rego.checks.scope import Scope, Unbound
from modgate_engine.rego.checks.shapes import ANY, BOOLEAN, NUMBER, STRING, Shape, Shapes, union
from modgate_engine.rego.syntax.tree import Node, Path

_NO_DATA = "add it to a data.json of this pack, since each layer sees only its own rules and data"


class Terms(ABC):
    """The half of `Flow` that reads terms."""

    def __init__(self, program: Program, facts: Shapes) -> None:
        self.program = program
        self.problems: set[Problem] = set()
        self.doubts: dict[Node, Problem | None] = {}
        """Faults that depend on a function's arguments. None once some call has made sense of the node."""
        self.uncertain: set[Node] = set()
        """Terms that are undefined for some calls."""
        self.facts_version = 1
        """The lowest version of the facts that has every field which the rules name."""
        self._facts = facts
        self._scalars: dict[str, Shapes] = {}

    @abstractmethod
    def rule(self, path: Path, arguments: tuple[Shapes, ...], node: Node, scope: Scope) -> Shapes: ...

    @abstractmethod
    def use_all(self, prefix: Path) -> None: ...

    @abstractmethod
    def body(self, body: Node, scope: Scope) -> Scope: ...

    def report(self, node: Node, scope: Scope, message: str | None) -> None:
        if message:
            self.problems.add(Problem(scope.file, node.line, message))

    def doubt(self, node: Node, scope: Scope, message: str | None) -> None:
        if message:
            self.doubts.setdefault(node, Problem(scope.file, node.line, message))
        else:
            self.doubts[node] = None

    def term(self, node: Node, scope: Scope, may_loop: bool = False) -> Shapes:
        """`may_loop` is whether regopy can run `x[_]` in this place."""
        match node.kind:
            case "scalar":
                return self._scalar(node, scope)
            case "var" | "index":
                return self._reference(node, scope, may_loop)
            case "call":
                return self.call(node, scope)
            case "operator":
                return self._operator(node, scope, may_loop)
            case "in":
                *_, item, collection = [self.term(part, scope) for part in node.parts]
                self.doubt(node, scope, comparisons.never_member(node.parts[-2], node.parts[-1], item, collection))
                return BOOLEAN
            case "comprehension":
                return self._comprehension(node, scope)
            case "object":
                return self._object(node, scope)
        items = union(*(self.term(part, scope) for part in node.parts))
        return STRING if node.kind == "template" else (Shape(node.kind, items=items, length=len(node.parts)),)

    def _scalar(self, node: Node, scope: Scope) -> Shapes:
        if node.text.startswith('"') and ("\\u" in node.text or "\\/" in node.text):
            plain = json.dumps(node.value, ensure_ascii=False).encode(errors="replace").decode()
            if plain != node.text:
                self.report(node, scope, f"regopy does not decode the escapes in {node.text[:60]}; write {plain[:60]}")
        return self._scalars.setdefault(node.text, shapes.of_value(node.value))

    def _comprehension(self, node: Node, scope: Scope) -> Shapes:
        *head, body = node.parts
        for statement in body.parts if node.value != "object" else ():
            if statement.kind in ("some-in", "in") and len(statement.parts) == 3:
                key, value, collection = (part.text for part in statement.parts)
                advice = f"write {quoted(f'{value} := {collection}[{key}]')}"
                self.report(statement, scope, f"regopy cannot read `{key}, {value} in` in a comprehension; {advice}")
        inner = scope.nested()
        inner.outer_indexes = scope.indexes
        inner = self.body(body, inner)
        found = [self.term(part, inner) for part in head]
        return (Shape(node.value, items=found[-1]),)

    def _object(self, node: Node, scope: Scope) -> Shapes:
        fields, others = {}, []
        for key, value in zip(node.parts[::2], node.parts[1::2], strict=True):
            self.term(key, scope)
            if key.kind == "scalar" and isinstance(key.value, str):
                fields[key.value] = self.term(value, scope)
            else:
                others.append(self.term(value, scope))
        return (Shape("object", fields, union(*others)),)

    def _operator(self, node: Node, scope: Scope, may_loop: bool) -> Shapes:
        loops = scope.loops
        left = self.term(node.parts[0], scope, may_loop)
        right = self.term(node.parts[1], scope, node is scope.statement and scope.loops == loops)
        if node.value == "!=" and shapes.NULL in (left, right):
            return BOOLEAN  # needless, but harmless
        if node.value in ("==", "!="):
            self.doubt(node, scope, comparisons.never_equal(node.parts[0], node.parts[1], left, right))
        elif node.value[0] in "<>":
            self.doubt(node, scope, comparisons.not_ordered(node, left, right))
        elif node.value in "|&" or (node.value == "-" and shapes.types(left) != {"number"}):
            self.doubt(node, scope, comparisons.wrong_operands(node, left, right))
            items = union(shapes.members(left), shapes.members(right) if node.value == "|" else ())
            return ANY if node.value == "-" and shapes.types(left) != {"set"} else (Shape("set", items=items),)
        else:
            self.doubt(node, scope, comparisons.wrong_operands(node, left, right))
            return NUMBER
        return BOOLEAN

    def _reference(self, node: Node, scope: Scope, may_loop: bool) -> Shapes:
        head, *keys = node.steps()
        if head.kind != "var":
            found = self.term(head, scope)
        elif self.is_open(head, scope):
            known = [*scope.variables, *self.program.names_in(self.program.modules[scope.file]), "input"]
            advice = suggestion(head.value, set(known) - {head.value}, "give it one with `:=` or `some ... in`")
            raise Unbound(head, f"`{head.value}` has no value (an unsafe variable); {advice}")
        elif head.value in scope.variables:
            found = scope.variables[head.value] or ANY
            if head.value in scope.hidden:
                fault = f"within `every`, regopy loses `{head.value}` under `not`, a comprehension or another `every`"
                self.report(head, scope, f"{fault}; move that condition to a function, and call it without `not`")
        else:
            written = node.path()
            found, rest = self._global(self.program.resolve(scope.file, written) or (), node, scope)
            named = keys[: len(written) - 1]
            imported = [Node("scalar", node.line, name, name) for name in rest[: max(0, len(rest) - len(named))]]
            keys = [*imported, *named[max(0, len(named) - len(rest)) :], *keys[len(named) :]]
        for key in keys:
            found = self._index(found, key, node, scope, may_loop)
        return found

    def _global(self, path: Path, node: Node, scope: Scope) -> tuple[Shapes, Path]:
        """The shape of the first part of a path that names facts, a rule or data; and the rest of the path."""
        if path[0] == "input":
            return self._facts, path[1:]
        for length in range(2, len(path) + 1):
            prefix = path[:length]
            if rules := self.program.rules.get(prefix):
                if rules[0].parameters:
                    self.report(node, scope, f"`{prefix[-1]}` is a function; call it with its arguments")
                    return ANY, path[length:]
                self._note_partial(prefix, node)
                return self.rule(prefix, (), node, scope), path[length:]
            if prefix in self.program.beneath:
                continue
            if found := self.program.data_at(prefix):
                return found, path[length:]
            self.uncertain.add(node)
            if not (scope.negated or scope.has_fallback):
                parent = self.program.data_at(prefix[:-1])
                known = {*self.program.beneath.get(prefix[:-1], ()), *(parent[0].fields if parent else ())}
                self.report(
                    node, scope, f"`{'.'.join(prefix)}` does not exist; {suggestion(prefix[-1], known, _NO_DATA)}"
                )
            return ANY, path[length:]
        self.use_all(path)
        return ANY, ()

    def _note_partial(self, path: Path, node: Node) -> None:
        """Several definitions may cover every case between them, so only a lone one is known to be partial."""
        rule, *others = self.program.rules[path]
        body = rule.branches[-1].body
        if body and not (others or rule.is_set or rule.keys) and any(part.value != ":=" for part in body.parts):
            self.uncertain.add(node)

    def _index(self, base: Shapes, key: Node, node: Node, scope: Scope, may_loop: bool) -> Shapes:
        if self.is_open(key, scope):
            if scope.negated:
                advice = "write `not VALUE in LIST`, or negate a rule that holds the loop"
                raise Unbound(node, f"{quoted(node.text)} loops under `not` (an unsafe variable); {advice}")
            if not may_loop:
                raise Unbound(node, f"regopy cannot loop over {quoted(node.text)} here; write `some x in ...` above")
            scope.loops += 1
            scope.indexes |= {key.text} - {"_"}
            self.doubt(key, scope, comparisons.not_a_collection(node, base))
            self.bind(key, shapes.members(base) if shapes.types(base) == {"set"} else ANY, scope)
            return shapes.members(base)
        self.term(key, scope)
        if key.text in scope.outer_indexes - scope.declared:
            advice = f"bind it with `some {key.text}, x in ...`"
            self.report(key, scope, f"in a comprehension, regopy loops over `{key.text}` again; {advice}")
        if key.kind == "template":
            self.report(key, scope, "regopy cannot take a template string as a key; assign it to a variable above")
        if key.kind == "scalar" and isinstance(key.value, str):
            return self._field(base, key, node, scope)
        position = key.value if key.kind == "scalar" and isinstance(key.value, int) else None
        if any(shape.type != "any" and not (position is not None and position < shape.length) for shape in base):
            self.uncertain.add(node)
        self.doubt(key, scope, comparisons.bad_position(node, base, position))
        return shapes.members(base)

    def _field(self, base: Shapes, key: Node, node: Node, scope: Scope) -> Shapes:
        if any(shape.type != "any" and key.value not in shape.fields for shape in base):
            self.uncertain.add(node)
        found = union(*(comparisons.field(shape, key.value) for shape in base))
        self.facts_version = max(self.facts_version, _facts_version(key.value, found or ANY))
        optional = not shapes.are_facts(base) and (scope.negated or scope.has_fallback)
        self.doubt(key, scope, None if optional else comparisons.missing_field(base, key.value))
        return found or ANY

    def call(self, node: Node, scope: Scope, is_statement: bool = False) -> Shapes:
        name = ".".join(node.value)
        path = self.program.resolve(scope.file, node.value) or ()
        rules = self.program.rules.get(path)
        if rules and rules[0].parameters is not None:
            arity = len(rules[0].parameters)
        elif name == "print":
            arity = len(node.parts)
        elif name in builtins.SIGNATURES:
            rules, arity = None, len(builtins.SIGNATURES[name].parameters)
        else:
            functions = [other[-1] for other, rules in self.program.rules.items() if rules[0].parameters]
            self.report(node, scope, builtins.unknown(name, functions))
            return ANY
        # As a statement, a call may name its result in one more argument.
        if len(node.parts) != arity and not (is_statement and len(node.parts) == arity + 1):
            self.report(node, scope, f"`{name}` takes {arity} arguments, not {len(node.parts)}; correct the call")
            return ANY
        arguments = tuple(self.term(part, scope) for part in node.parts[:arity])
        if rules:
            self._note_partial(path, node)
            result = self.rule(path, arguments, node, scope)
        else:
            result = self._builtin(name, node, arguments, scope)
        for output in node.parts[arity:]:
            if shapes.types(result) == {"boolean"} and output.kind == "scalar" and not isinstance(output.value, bool):
                self.report(node, scope, f"`{name}` takes {arity} arguments, not {arity + 1}; correct the call")
            self.bind(output, result, scope)
        return result

    def _builtin(self, name: str, node: Node, arguments: tuple[Shapes, ...], scope: Scope) -> Shapes:
        if name == "print":
            return BOOLEAN
        self.doubt(node, scope, builtins.wrong_argument(name, node, arguments))
        for hazard in calls.hazards(calls.Call(name, node, arguments, scope, lambda part: self.term(part, scope))):
            self.report(node, scope, hazard)
        return builtins.result(name, arguments)

    def is_function(self, name: Path, scope: Scope) -> bool:
        rules = self.program.rules.get(self.program.resolve(scope.file, name) or ())
        return bool(rules[0].parameters) if rules else ".".join(name) in builtins.SIGNATURES

    def is_open(self, pattern: Node, scope: Scope) -> bool:
        """Whether a term holds a variable that matching it would bind."""
        return any(
            scope.variables[name.value] is None
            if name.value in scope.variables
            else self.program.resolve(scope.file, (name.value,)) is None
            for name in self.names_in(pattern)
        )

    def names_in(self, pattern: Node) -> Iterator[Node]:
        if pattern.kind == "var":
            yield pattern
        elif pattern.kind in ("array", "object"):
            for part in pattern.parts[1::2] if pattern.kind == "object" else pattern.parts:
                yield from self.names_in(part)

    def bind(self, pattern: Node, value: Shapes, scope: Scope) -> None:
        if not self.is_open(pattern, scope):
            self.term(pattern, scope)
        elif pattern.kind == "array":
            # The items of a tuple differ by position, which a shape does not keep.
            items = shapes.members(value)
            for part in pattern.parts:
                self.bind(
                    part, items if shapes.types(items) == {"string"} and not shapes.strings(items) else ANY, scope
                )
        elif pattern.kind == "object":
            if all(shape.is_fact and len(shape.fields) > len(pattern.parts) // 2 for shape in value):
                self.report(pattern, scope, "an object matches only with all its keys; name it, then read its fields")
            for key, part in zip(pattern.parts[::2], pattern.parts[1::2], strict=True):
                self.bind(part, self._index(value, key, pattern, scope, may_loop=False), scope)
        elif pattern.value != "_":
            scope.variables[pattern.value] = value


def _facts_version(name: str, found: Shapes) -> int:
    """The version of the facts that a field is of. Where its object is not known, its name alone must tell."""
    paths = [shape.origin.replace("[_]", "").split(".")[1:] for shape in found if shape.is_fact]
    versions = [version_of(".".join(path[:-1]), path[-1]) for path in paths]
    return max(versions or [version_of(None, name)])

"""Walks a shell syntax tree in the order that it would run. Each step takes a standard input and gives an output."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from modgate_engine.facts import limits
from modgate_engine.facts.limits import LimitReached
from modgate_engine.facts.model import EMPTY, Either, Value, Variable, joined, unknown
from modgate_engine.facts.shell.branches import (
    ASSIGNMENTS,
    Branches,
    absent_file,
    assigned_by,
    either,
    exits,
    without_file,
)
from modgate_engine.facts.shell.prepare import Heredoc, lines_of, prepare
from modgate_engine.facts.shell.redirects import close_all, open_all
from modgate_engine.facts.shell.words import expand, expand_whole, text_of
from modgate_engine.facts.trace import Scope
from modgate_engine.redaction import could_be_secret, is_secret_name

_BASH = Language(tree_sitter_bash.language())
_local = threading.local()

_REDIRECTS = ("file_redirect", "herestring_redirect", "heredoc_redirect")
_WORDS = frozenset(
    {"word", "number", "string", "raw_string", "ansi_c_string", "concatenation", "command_name"}
    | {"simple_expansion", "expansion", "command_substitution", "translated_string"}
)
_KEYWORDS = frozenset({"do", "then", "else", "elif", "if", "while", "until", "!", "{", "}", "done", "fi", "coproc"})


def run_shell(text: str, scope: Scope, stdin: Value = EMPTY) -> Value:
    """Record all that `text` would do, and give what it would print."""
    return _Shell().script(text, scope, stdin)


def _parse(source: str) -> Node:
    if not hasattr(_local, "parser"):
        _local.parser = Parser(_BASH)
    root: Node = _local.parser.parse(source.encode(errors="replace") + b"\n").root_node
    return root


@dataclass(slots=True)
class _Function:
    shell: "_Shell"
    body: Node
    called: bool = False


class _Shell:
    def __init__(self) -> None:
        self.heredocs: list[Heredoc] = []

    def script(self, text: str, scope: Scope, stdin: Value) -> Value:
        first = len(self.heredocs)
        source = prepare(text, self.heredocs)
        if len(source) > limits.SHELL_CHARACTERS:
            raise LimitReached(f"more than {limits.SHELL_CHARACTERS} characters of shell")
        scope.trace.spend(len(source) * 8)
        scope.trace.heredocs += [heredoc.body for heredoc in self.heredocs[first:]]
        root = _parse(source)
        if root.has_error:
            scope.trace.cannot_resolve("syntax", scope.via[-1] if scope.via else "")
            if scope.direct:
                self._line_by_line(source, scope.child())
        output = self.block(root, scope, stdin)
        if scope.direct and not scope.trace.depth:
            # Some agents keep one shell, in which a later call can run what this one only defines.
            for name, function in list(scope.functions.items()):
                if not function.called:
                    self._call(name, function, None, scope, EMPTY)
        return output

    def _line_by_line(self, source: str, scope: Scope) -> None:
        """An error can make the grammar take later lines for a string, though the shell would run them."""
        lines = lines_of(source)
        for line in lines if len(lines) > 1 else ():
            self.block(_parse(line), scope, EMPTY).reach("output")

    def block(self, node: Node, scope: Scope, stdin: Value) -> Value:
        with scope.trace.deeper():
            if node.type == "ERROR":
                return self._salvage(node, scope, stdin)
            return joined([self._run(child, scope, stdin) for child in node.named_children])

    def _run(self, node: Node, scope: Scope, stdin: Value, redirects: Sequence[Node] = ()) -> Value:
        kind = node.type
        if kind == "command":
            return self._command(node, scope, stdin, redirects)
        if kind in ("list", "pipeline", "redirected_statement", "negated_command"):
            return self._chain(node, scope, stdin, redirects)
        if redirects:
            opened = open_all(redirects, scope, stdin, self)
            return close_all(opened, self._run(node, scope, opened.stdin), scope, "", self)
        match kind:
            case "comment":
                pass
            case "variable_assignment":
                self._assign(node, scope)
            case "declaration_command" | "unset_command":
                return self._declare(node, scope)
            case "function_definition":
                name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
                if name and body:
                    scope.functions[text_of(name)] = _Function(self, body)
            case "for_statement":
                return self._loop(node, scope, stdin)
            case "if_statement" | "while_statement":
                return self._conditional(node, scope, stdin)
            case "case_statement":
                return self._case(node, scope, stdin)
            case "subshell":
                return self.block(node, scope.child(), stdin)
            case "file_redirect":  # alone, as in `$(< file)`
                opened = open_all([node], scope, EMPTY, self)
                return close_all(opened, opened.stdin, scope, "", self)
            case "test_command" | "binary_expression" | "unary_expression":
                self._substitutions(node, scope)
            case _ if kind in _WORDS:
                expand(node, scope, self)
            case _:
                return self.block(node, scope, stdin)
        return EMPTY

    def _chain(self, node: Node, scope: Scope, stdin: Value, redirects: Sequence[Node]) -> Value:
        """Lists and pipelines, flattened: the grammar nests them deeply, and binds `a && b > f | c` wrongly."""
        stages: list[tuple[Node, Sequence[Node], bool]] = []
        absent: dict[int, str] = {}
        waiting = [(node, redirects, False)]
        while waiting:
            node, redirects, piped = waiting.pop()
            if node.type not in ("list", "pipeline", "redirected_statement", "negated_command"):
                stages.append((node, redirects, piped))
                continue
            parts, own_redirects = [], []
            for child in node.named_children:
                if (kind := child.type) in _REDIRECTS:
                    own_redirects.append(child)
                elif kind != "comment":
                    parts.append(child)
            redirects = [*own_redirects, *redirects]
            if not parts:
                stages.append((node, redirects, piped))
            if node.type == "list" and len(parts) == 2 and node.children[1].type in ("&&", "||"):
                absent[parts[1].id] = absent_file(parts[0], holds=node.children[1].type == "&&")
            for part in reversed(parts):
                first = part is parts[0]
                waiting.append((part, redirects, piped if first else node.type == "pipeline"))
                redirects = ()
        outputs: list[Value] = []
        may_be_skipped = False
        before: dict[str, list[list[Value] | Either]] = {}
        for number, (node, redirects, piped) in enumerate(stages):
            feeds_next = number + 1 < len(stages) and stages[number + 1][2]
            here = scope.child() if feeds_next else scope
            given = outputs.pop() if piped and outputs else stdin
            for name in assigned_by(node) if may_be_skipped else ():
                if (held := scope.variables.get(name)) is not None:
                    before.setdefault(name, []).append(held)
            may_be_skipped = may_be_skipped or node.type not in ASSIGNMENTS
            if node.type == "redirected_statement":
                outputs.append(self._words([], here, given, redirects))
            elif name := absent.get(node.id, ""):
                with without_file(name, here):
                    outputs.append(self._run(node, here, given, redirects))
            else:
                outputs.append(self._run(node, here, given, redirects))
        for name, earlier in before.items():
            scope.variables[name] = either(name, [scope.variables[name]], either(name, earlier, None))
        return joined(outputs)

    def _command(self, node: Node, scope: Scope, stdin: Value, redirects: Sequence[Node]) -> Value:
        words: list[Value] = []
        assignments, own_redirects = [], []
        for child in node.children:
            kind = child.type
            if kind == "variable_assignment":
                assignments.append(child)
            elif kind in _REDIRECTS:
                own_redirects.append(child)
            elif kind == "subshell":
                self._run(child, scope, stdin).reach("output")
            elif kind == "ERROR":
                words += [word for part in child.named_children for word in expand(part, scope, self)]
            else:
                words += expand(child.children[0] if kind == "command_name" else child, scope, self)
        if assignments and words and words[0].text != "read":
            scope = scope.child()
            for assignment in assignments:
                scope.env += (self._assign(assignment, scope),)
        return self._words(words, scope, stdin, [*own_redirects, *redirects])

    def _words(self, words: list[Value], scope: Scope, stdin: Value, redirects: Sequence[Node]) -> Value:
        opened = open_all(redirects, scope, stdin, self)
        words += opened.words
        while words and words[0].text in _KEYWORDS:  # left over where the grammar gave up
            del words[0]
        if not words:
            return close_all(opened, EMPTY, scope, "", self)
        name = words[0].text
        if any(scope.functions.maps) and (function := scope.functions.get(name)):
            output = self._call(name, function, words, scope, opened.stdin)
        else:
            output = scope.run_program(words, opened.stdin)
        return close_all(opened, output, scope, name.rpartition("/")[2], self)

    def _call(self, name: str, function: _Function, words: list[Value] | None, scope: Scope, stdin: Value) -> Value:
        trace = scope.trace
        if f"{name}()" in trace.following:
            if re.search(rf"{re.escape(name)}\s*(?:\|\s*{re.escape(name)}|&(?![&>]))", text_of(function.body)):
                trace.cannot_resolve("fork", name)
            return unknown()
        trace.step()
        function.called = True
        trace.following.add(f"{name}()")
        outer, scope.arguments = scope.arguments, words
        output = function.shell._run(function.body, scope, stdin)
        scope.arguments = outer
        trace.following.discard(f"{name}()")
        return output

    def _assign(self, node: Node, scope: Scope) -> str:
        name = text_of(node.children[0]).partition("[")[0]
        given = node.child_by_field_name("value")
        if given and given.type == "array":
            values = [value for child in given.named_children for value in expand(child, scope, self)]
        else:
            values = [expand_whole(given, scope, self) if given else EMPTY]
        if len(node.children) > 1 and node.children[1].type == "+=":
            values = scope.lookup(name) + values
            values = values if given and given.type == "array" else [joined(values)]
            scope.trace.spend(len(values))
        scope.variables[name] = values
        if is_secret_name(name):
            scope.trace.secrets.update(value.text for value in values if value.known and could_be_secret(value.text))
        return f"{name}={' '.join(value.text for value in values)}"

    def _declare(self, node: Node, scope: Scope) -> Value:
        keyword, *children = node.children
        words = [Value(keyword.type)]
        for child in children:
            if child.type != "variable_assignment":
                words += expand(child, scope, self)
                continue
            words.append(Value(assignment := self._assign(child, scope)))
            if keyword.type == "export":
                scope.env = (*scope.env[1 - limits.EXPORTS :], assignment)
                scope.trace.variables.append(Variable(assignment.partition("=")[0], "write"))
        return scope.run_program(words, EMPTY)

    def _loop(self, node: Node, scope: Scope, stdin: Value) -> Value:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if not variable or not body:
            return self.block(node, scope, stdin)
        values = [value for child in node.children_by_field_name("value") for value in expand(child, scope, self)]
        # Counters rarely change what a body does, and nested ones would multiply it.
        if len(values) > 3 and all(value.text.isdigit() for value in values):
            values = values[:1]
        outputs = []
        for value in values or (scope.arguments or [])[1:] or [unknown()]:
            scope.trace.step()
            scope.variables[text_of(variable)] = [value]
            outputs.append(self.block(body, scope, stdin))
        return joined(outputs)

    def _conditional(self, node: Node, scope: Scope, stdin: Value) -> Value:
        condition: list[Node] = []
        bodies: list[list[Node]] = []
        for child in node.children:
            if child.type in ("then", "elif_clause", "else_clause", "do_group"):
                bodies.append(child.named_children[:])
            elif child.is_named:
                (bodies[-1] if bodies else condition).append(child)
        with scope.trace.deeper():
            outputs = [self._run(child, scope, stdin) for child in condition]
            branches = Branches(scope)
            for number, body in enumerate(bodies):
                is_sure = node.type == "if_statement" and len(condition) == 1
                absent = absent_file(condition[0], holds=number == 0) if is_sure else ""
                with branches.branch(leaves=exits(body)), without_file(absent, scope):
                    outputs += [self._run(child, scope, stdin) for child in body]
        branches.join(exhaustive=any(child.type == "else_clause" for child in node.children))
        return joined(outputs)

    def _case(self, node: Node, scope: Scope, stdin: Value) -> Value:
        given = node.child_by_field_name("value")
        subject = expand_whole(given, scope, self) if given else unknown()
        certain = subject.known and not subject.sources and not subject.glob
        outputs = []
        branches, exhaustive = Branches(scope), False
        for item in node.named_children:
            if item.type not in ("case_item", "ERROR"):
                continue
            patterns = [expand_whole(child, scope, self) for child in item.children_by_field_name("value")]
            matches = any(p.text == "*" or (certain and fnmatchcase(subject.text, p.text)) for p in patterns)
            if matches or not certain or not patterns or not all(p.known for p in patterns):
                exhaustive = exhaustive or matches
                with branches.branch(leaves=exits(item.named_children)):
                    outputs.append(self.block(item, scope, stdin))
        branches.join(exhaustive=exhaustive)
        return joined(outputs)

    def _substitutions(self, node: Node, scope: Scope) -> None:
        waiting = [node]
        while waiting:
            node = waiting.pop()
            if node.type in ("command_substitution", "process_substitution"):
                self.block(node, scope.child(), EMPTY)
            elif node.type in ("command", "redirected_statement", "pipeline", "list"):
                self._run(node, scope, EMPTY).reach("output")
            else:
                waiting += reversed(node.named_children)

    def _salvage(self, node: Node, scope: Scope, stdin: Value) -> Value:
        """Where the parse failed, each run of words on one line is still taken as a command."""
        outputs: list[Value] = []
        words: list[Value] = []
        line = -1
        for child in node.children:
            if words and (child.type not in _WORDS or child.start_point[0] != line):
                outputs.append(self._words(words, scope, stdin, ()))
                words = []
            line = child.end_point[0]
            if child.type in _WORDS:
                words += expand(child, scope, self)
            elif child.is_named:
                outputs.append(self._run(child, scope, stdin))
            elif child.type == "|" and outputs:
                stdin = outputs.pop()
        return joined([*outputs, self._words(words, scope, stdin, ())])

"""Rego v1, by recursive descent."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from modgate_engine.rego.syntax.tokens import RegoSyntaxError, Token, tokenise
from modgate_engine.rego.syntax.tree import Branch, Module, Node, Rule

_KEYWORDS = frozenset({"as", "default", "else", "every", "if", "import", "in", "not", "package", "some", "with"})
_LONGEST_REMEMBERED = 32_000
_CONSTANTS = {"true": True, "false": False, "null": None}
_PRECEDENCE = {"in": 1, "|": 3, "&": 4, "+": 5, "-": 5, "*": 6, "/": 6, "%": 6}
_PRECEDENCE |= dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), 2)
_OTHER_LANGUAGES = {
    "and": "put each condition on a line of its own",
    "or": "write the rule once for each alternative, or use `in`",
    "not": "write `not x in y`, with `not` first",
    "contains": "write `contains(text, part)`, or `item in list`",
}


def parse(file: str, source: str) -> Module:
    """Raises RegoSyntaxError."""
    return _remembered(file, source) if len(source) <= _LONGEST_REMEMBERED else _parse(file, source)


def _parse(file: str, source: str) -> Module:
    parser = _Parser(file, source)
    try:
        return parser.module()
    except RecursionError:
        raise RegoSyntaxError(parser.next.line, "this is nested too deeply; split it into rules") from None


# The check, the index and the repairs each read every module of a pack as it loads.
_remembered = lru_cache(maxsize=32)(_parse)


class _Parser:
    def __init__(self, file: str, source: str) -> None:
        self._file = file
        self._source = source
        self._tokens = iter(tokenise(source))
        self.next = self._last = next(self._tokens)

    def module(self) -> Module:
        line = self.next.line
        if not self._take("package"):
            raise RegoSyntaxError(line, "the file names no package; start it with `package modgate.rules.NAME`")
        package = self._reference().path()
        imports, rules = {}, []
        while self.next.kind != "end":
            if self._on_same_line():
                raise self._unexpected("start a new line, or put several conditions in `if { ... }`")
            if self._take("import"):
                target = self._reference()
                imports[self._name().text if self._take("as") else target.path()[-1]] = target
            else:
                rules.append(self._rule())
        return Module(self._file, package, line, imports, tuple(rules))

    def _rule(self) -> Rule:
        line = self.next.line
        is_default = self._take("default")
        head = self._reference()
        parameters = tuple(self._items(")")) if self._take("(") else None
        is_set = self._take("contains")
        branches = [self._branch(head, self._expression() if is_set else None)]
        if branches[0].value is None and branches[0].body is None and head.kind == "var" and parameters is None:
            raise RegoSyntaxError(line, f"`{head.text}` is no rule; write `{head.text} if ...` or `{head.text} := ...`")
        while self._take("else"):
            branches.append(self._branch(head, None))
        return Rule(self._file, line, head, parameters, tuple(branches), is_set, is_default)

    def _branch(self, head: Node, value: Node | None) -> Branch:
        if value is None and (self._take(":=") or self._take("=")):
            value = self._expression()
        if self.next.text == "{":
            name = head.path()[0]
            form = f"{name} contains ... if {{" if head.kind == "index" and value is None else "if {"
            raise RegoSyntaxError(self.next.line, f"a body without `if` is Rego v0; write `{form}`")
        if not self._take("if"):
            return Branch(value, None)
        if self._take("{"):
            return Branch(value, self._body("}"))
        first = self.next
        return Branch(value, self._node("body", first, "bare", [self._statement()]))

    def _body(self, closer: str) -> Node:
        first = self.next
        statements = [self._statement()]
        while (separated := self._take(";")) or self.next.text != closer:
            if self.next.text == closer:
                break
            if self.next.kind == "end":
                raise RegoSyntaxError(first.line, f"this body is never closed; add `{closer}`")
            if not separated and self._on_same_line():
                raise self._unexpected("put each condition on a line of its own")
            statements.append(self._statement())
        body = self._node("body", first, parts=statements)
        self._advance()
        return body

    def _statement(self) -> Node:
        first = self.next
        if self._take("some"):
            statement = self._iteration(first)
        elif self._take("every"):
            iteration = self._iteration(first)
            if iteration.kind == "some":
                raise self._unexpected("write `every x in collection { ... }`")
            self._expect("{")
            statement = self._node("every", first, parts=[iteration, self._body("}")])
        elif self._take("not"):
            statement = self._node("not", first, parts=[self._condition()])
        else:
            statement = self._condition()
        while self._take("with"):
            target = self._reference()
            self._expect("as")
            statement = self._node("with", first, parts=[statement, target, self._expression()])
        return statement

    def _iteration(self, first: Token) -> Node:
        names = [self._term()]
        while self._take(","):
            names.append(self._term())
        if len(names) < 3 and self._take("in"):
            return self._node("some-in", first, parts=[*names, self._expression(2)])
        if any(name.kind != "var" for name in names):
            raise self._unexpected("write `some x in collection`")
        return self._node("some", first, parts=names)

    def _condition(self) -> Node:
        first = self.next
        left = self._expression()
        if self.next.text in (":=", "="):
            return self._node(
                "operator", first, self._advance().text, [left, self._keyed(self.next, self._expression())]
            )
        return self._keyed(first, left)

    def _keyed(self, first: Token, key: Node) -> Node:
        """`key, value in collection`, if a comma follows."""
        if not self._take(","):
            return key
        member = self._expression()
        if member.kind != "in":
            raise RegoSyntaxError(first.line, "unexpected `,`; put each condition on a line of its own")
        return self._node("in", first, parts=[key, *member.parts])

    def _expression(self, lowest: int = 1, before_bar: bool = False) -> Node:
        first = self.next
        left = self._term()
        while (precedence := _PRECEDENCE.get(self.next.text, 0)) >= lowest:
            if (self.next.text == "|" and before_bar) or (self.next.text == "-" and not self._on_same_line()):
                break
            operator = self._advance().text
            parts = [left, self._expression(precedence + 1, before_bar)]
            left = self._node("in" if operator == "in" else "operator", first, operator, parts)
        return left

    def _term(self) -> Node:
        first = self.next
        return self._suffixes(first, self._primary(), calls=True)

    def _reference(self) -> Node:
        first = self._name()
        return self._suffixes(first, self._node("var", first, first.text), calls=False)

    def _suffixes(self, first: Token, term: Node, calls: bool) -> Node:
        while self.next.start == self._last.end:
            if self._take("."):
                if self.next.kind != "name":
                    raise self._unexpected("a name must follow the dot")
                field = self._advance()
                term = self._node("index", first, parts=[term, self._node("scalar", field, field.text)])
            elif self._take("["):
                key = self._expression()
                self._expect("]")
                term = self._node("index", first, parts=[term, key])
            elif calls and term.path() and self._take("("):
                name, arguments = term.path(), self._items(")")
                term = self._node("set", first) if name == ("set",) else self._node("call", first, name, arguments)
            else:
                break
        return term

    def _primary(self) -> Node:
        first = self.next
        if first.kind in ("number", "string"):
            return self._node("scalar", first, _scalar(self._advance()))
        if first.text in _CONSTANTS:
            return self._node("scalar", first, _CONSTANTS[self._advance().text])
        if self._take("-"):
            if self.next.kind == "number":
                return self._node("scalar", first, -_scalar(self._advance()))
            return self._node("operator", first, "-", [Node("scalar", first.line, "0", 0), self._term()])
        if self._take("("):
            inner = self._keyed(self.next, self._expression())
            self._expect(")")
            return inner
        if self._take("$["):
            return self._node("template", first, parts=self._items("]"))
        if self._take("["):
            return self._collection(first, "array", "]")
        if self._take("{"):
            return self._collection(first, "set", "}")
        return self._node("var", first, self._name().text)

    def _collection(self, first: Token, kind: str, closer: str) -> Node:
        if self._take(closer):
            return self._node("object" if kind == "set" else kind, first)
        parts = [self._expression(before_bar=True)]
        if kind == "set" and self._take(":"):
            kind = "object"
            parts.append(self._expression(before_bar=True))
        if self._take("|"):
            return self._node("comprehension", first, kind, [*parts, self._body(closer)])
        if self.next.text != closer:
            self._expect(",", f"add `,` or `{closer}` before it")
        return self._node(kind, first, parts=parts + self._items(closer, self._pair if kind == "object" else None))

    def _pair(self) -> list[Node]:
        key = self._expression()
        self._expect(":")
        return [key, self._expression()]

    def _items(self, closer: str, item: Callable[[], list[Node]] | None = None) -> list[Node]:
        items = []
        while not self._take(closer):
            items += item() if item else [self._expression()]
            if self.next.text != closer:
                self._expect(",", f"add `,` or `{closer}` before it")
        return items

    def _name(self) -> Token:
        if self.next.kind != "name" or self.next.text in _KEYWORDS:
            raise self._unexpected("a name or a value belongs here")
        return self._advance()

    def _node(self, kind: str, first: Token, value: Any = None, parts: list[Node] | None = None) -> Node:
        return Node(kind, first.line, self._source[first.start : self._last.end], value, tuple(parts or ()))

    def _advance(self) -> Token:
        self._last, self.next = self.next, next(self._tokens, self.next)
        return self._last

    def _take(self, text: str) -> bool:
        return self.next.text == text and bool(self._advance())

    def _expect(self, text: str, advice: str = "") -> None:
        if not self._take(text):
            raise self._unexpected(advice or f"add `{text}` before it")

    def _on_same_line(self) -> bool:
        return self.next.line == self._last.line + self._last.text.count("\n")

    def _unexpected(self, advice: str) -> RegoSyntaxError:
        if self.next.kind == "end":
            return RegoSyntaxError(self.next.line, "the file ends in the middle of a rule; finish it")
        found = self.next.text[:40]
        return RegoSyntaxError(self.next.line, f"unexpected `{found}`; {_OTHER_LANGUAGES.get(found, advice)}")


def _scalar(token: Token) -> Any:
    if token.text.startswith("`"):
        return token.text[1:-1]
    try:
        return json.loads("0" + token.text if token.text.startswith(".") else token.text, strict=False)
    except ValueError:
        advice = "put a regular expression in backticks, or double the `\\`" if token.kind == "string" else "correct it"
        raise RegoSyntaxError(token.line, f"{token.text[:60]} is not a valid {token.kind}; {advice}") from None

"""What a string in a mod's source may be when it runs, as far as the source shows. A part that it does not is `*`."""

import re
from collections.abc import Sequence
from itertools import islice, product

from tree_sitter import Node

from modgate_engine.mods.loading.sources import literal, text_of
from modgate_engine.mods.loading.syntax import FUNCTIONS, arguments, bare, field_text, parameters, properties

ANY = "*"
_MAX_DEPTH = 6
_MAX_SPELLINGS = 32


class Speller:
    """Follows constants, and a function's parameters to its calls, within one file."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._calls: dict[str, list[Node]] = {}
        for call in (node for node in nodes if node.type == "call_expression"):
            self._calls.setdefault(field_text(call, "function"), []).append(call)

    def texts(self, node: Node | None, depth: int = 0) -> list[str]:
        found = (text for value in self.values(node, depth) for text in self._spelled(value, depth + 1))
        return list(dict.fromkeys(re.sub(r"\*+", ANY, text) for text in islice(found, _MAX_SPELLINGS)))

    def programs(self, argv: Node | None) -> list[str]:
        """The first word of a list of arguments, or of the `argv` of an object."""
        found = []
        for value in self.values(argv):
            if value is not None and value.type == "object":
                found += self.programs(properties(value).get("argv"))
            else:
                words = value.named_children if value is not None and value.type == "array" else []
                found += self.texts(next((word for word in words if word.type != "comment"), None))
        return found

    def values(self, node: Node | None, depth: int = 0) -> list[Node | None]:
        """The expressions that this one stands for. None is one that cannot be told."""
        if node is None or depth > _MAX_DEPTH:
            return [None]
        node = bare(node)
        parts: Sequence[Node | None]
        if node.type == "ternary_expression":
            parts = [node.child_by_field_name(name) for name in ("consequence", "alternative")]
        elif node.type == "binary_expression" and field_text(node, "operator") in ("??", "||"):
            parts = [node.child_by_field_name(name) for name in ("left", "right")]
        elif node.type in ("identifier", "shorthand_property_identifier"):
            parts = self._bound(node)
        else:
            return [node]
        return list(islice((value for part in parts for value in self.values(part, depth + 1)), _MAX_SPELLINGS))

    def _spelled(self, node: Node | None, depth: int) -> list[str]:
        if node is None:
            return [ANY]
        if (text := literal(node)) is not None:
            return [text]
        if node.type == "template_string":
            parts = [
                self.texts(part.named_children[0], depth) if part.type == "template_substitution" else [text_of(part)]
                for part in node.named_children
                if part.named_children or part.type != "template_substitution"
            ]
        elif node.type == "binary_expression" and field_text(node, "operator") == "+":
            parts = [self.texts(node.child_by_field_name(name), depth) for name in ("left", "right")]
        else:
            return [ANY]
        return ["".join(choice) for choice in islice(product(*parts), _MAX_SPELLINGS)]

    def _bound(self, use: Node) -> list[Node | None]:
        name, scope = text_of(use), use.parent
        while scope is not None:
            if scope.type in FUNCTIONS and name in (names := parameters(scope)):
                return self._passed(scope, names.index(name))
            if scope.type in ("program", "statement_block") and (declared := _declaration(scope, name)):
                is_constant = declared.parent is not None and text_of(declared.parent).startswith("const")
                return [declared.child_by_field_name("value") if is_constant else None]
            scope = scope.parent
        return [None]

    def _passed(self, function: Node, position: int) -> list[Node | None]:
        owner = function.parent if function.parent and function.parent.type == "variable_declarator" else function
        calls = self._calls.get(field_text(owner, "name"), [])
        return [next(iter(arguments(call)[position:]), None) for call in calls] or [None]


def _declaration(block: Node, name: str) -> Node | None:
    for statement in block.named_children:
        statement = statement.child_by_field_name("declaration") or statement
        if statement.type in ("lexical_declaration", "variable_declaration"):
            for declarator in statement.named_children:
                if field_text(declarator, "name") == name:
                    return declarator
    return None


def host_of(url: str) -> str:
    found = re.match(r"\w+://(?:[^/@]*@)?(\[[^\]]*\]|[^/:?#]+)", url)
    return found[1].strip("[]").lower() if found else ANY

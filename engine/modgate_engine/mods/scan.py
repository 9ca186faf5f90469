"""What a mod's source says that it does, and what in it Claude Code's own scan would refuse.

This informs people and judging mods. It guards nothing: the sandbox and the gate do.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from modgate_engine.mods import shapes
from modgate_engine.mods.sources import Sources, literal, parse, place_of, text_of

_FUNCTIONS = (
    "arrow_function",
    "function_expression",
    "function_declaration",
    "generator_function",
    "method_definition",
    "generator_function_declaration",
)
_WRAPPERS = ("as_expression", "satisfies_expression", "parenthesized_expression", "non_null_expression")
_PARAMETERS = ("formal_parameters", "required_parameter", "optional_parameter")
_STATE_HELPERS = {"read": ("state.get",), "update": ("state.get", "state.set")}

UNKNOWN = "*"
"""Stands for a name that is computed, and so could be any."""


@dataclass(frozen=True)
class Uses:
    events: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    env: list[str] = field(default_factory=list)
    state: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Scan:
    uses: Uses
    sites: list[str]
    """The components that its `ui.render` matchers name."""
    unmatched: list[tuple[str, str]]
    """The place and pattern of each registration without a matcher."""
    refusals: list[str]
    syntax_errors: list[str]


def scan(sources: Sources, mod: str) -> Scan:
    found = Scan(Uses(), [], [], list(sources.unusual), [])
    for name, text in sorted(sources.files.items()):
        if not name.endswith(".json"):
            _File(name, parse(name, text), mod, found).scan()
    for names in (*vars(found.uses).values(), found.sites):
        names[:] = sorted(set(names))
    return found


def exports_register(sources: Sources) -> bool:
    """False only if the hooks module surely does not."""
    root = parse(sources.entry, sources.files[sources.entry])
    exports = [text_of(node) for node in root.children if node.type == "export_statement"]
    return root.has_error or any("register" in text or text.split()[1:2] == ["*"] for text in exports)


def _walk(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def _bare(node: Node) -> Node:
    while node.type in _WRAPPERS and node.named_children:
        node = node.named_children[0]
    return node


def _arguments(call: Node) -> list[Node]:
    found = call.child_by_field_name("arguments")
    return [_bare(node) for node in found.named_children if node.type != "comment"] if found else []


def _field(node: Node, name: str) -> str:
    child = node.child_by_field_name(name)
    return text_of(child) if child else ""


def _first_parameter(function: Node) -> str:
    several = function.child_by_field_name("parameters")
    first = function.child_by_field_name("parameter") or next(iter(several.named_children if several else ()), None)
    first = first and (first.child_by_field_name("pattern") or first)
    return text_of(first) if first and first.type == "identifier" else ""


class _File:
    def __init__(self, name: str, root: Node, mod: str, found: Scan) -> None:
        self._name, self._mod, self._found = name, mod, found
        self._nodes = list(_walk(root))
        self._constants = {
            _field(node, "name"): _bare(value)
            for node in self._nodes
            if node.type == "variable_declarator" and (value := node.child_by_field_name("value"))
        }
        self._constants |= {
            _field(node, "name"): node for node in self._nodes if node.type.endswith("function_declaration")
        }
        self._imports_helpers = any(
            node.type == "import_statement" and _field(node, "source")[1:-1] == "claude-code" for node in root.children
        )

    def scan(self) -> None:
        register = self._constants.get("register")
        on = (_first_parameter(register) if register else "") or "on"
        for node in self._nodes:
            if node.is_error:
                self._found.syntax_errors.append(place_of(self._name, node))
            elif node.type == "call_expression" and _field(node, "function") == on:
                self._registration(node)
            elif node.type == "call_expression" and _field(node, "function") == "next.to":
                self._refuse(node, "next.to is not for a user's mod")
            elif node.type == "variable_declarator" and _field(node, "value") == on:
                self._found.uses.events.append(UNKNOWN)
                self._refuse(node, "on is aliased")
            elif node.type == "identifier" and text_of(node) == "$":
                self._use(node)
            elif node.type == "shorthand_property_identifier" and text_of(node) == "$":
                self._escapes(node, "$ is stored")
            elif node.type == "object" and (ref := self._properties(node)).keys() >= {"plugin", "key"}:
                self._state_key(ref)

    def _refuse(self, node: Node, what: str) -> None:
        self._found.refusals.append(f"{place_of(self._name, node)}: {what}")

    def _escapes(self, node: Node, what: str) -> None:
        self._found.uses.calls.append(UNKNOWN)
        self._refuse(node, what)

    def _text(self, node: Node | None) -> str | None:
        """A string literal's text, through a constant too."""
        if node is not None and node.type == "identifier":
            node = self._constants.get(text_of(node))
        return None if node is None else literal(node)

    def _properties(self, node: Node) -> dict[str, Node]:
        pairs = [(_field(pair, "key").strip("'\""), pair.child_by_field_name("value")) for pair in node.named_children]
        return {key: _bare(value) for key, value in pairs if value}

    def _state_key(self, ref: dict[str, Node]) -> None:
        if (plugin := self._text(ref["plugin"])) and (key := self._text(ref["key"])):
            self._found.uses.state.append(f"{plugin}.{key}")

    def _state_call(self, member: str, call: Node, ref: dict[str, Node]) -> None:
        if any(
            self._text(ref[name]) is None
            for name in ("plugin", "key")
            if name in ref and ref[name].type != "identifier"
        ):
            self._refuse(call, "the plugin or key of a state is no string literal")
        elif member == "state.set" and self._text(ref.get("plugin")) not in (None, self._mod):
            self._refuse(call, "it writes another mod's state")

    def _registration(self, call: Node) -> None:
        given = _arguments(call)
        if len(given) < 2:
            return
        if call.parent is not None and call.parent.type in ("variable_declarator", "assignment_expression"):
            self._refuse(call, "the result of on is kept")
        pattern = literal(given[0])
        if pattern is None:
            self._refuse(call, "the event is no string literal")
        self._found.uses.events.append(pattern or self._text(given[0]) or UNKNOWN)
        if pattern and len(given) == 2 and self._is_straight_line(call):
            self._found.unmatched.append((place_of(self._name, call), pattern))
        if pattern == "ui.render" and (site := self._properties(given[1]).get("component")):
            self._found.sites.extend(
                filter(None, map(self._text, site.named_children if site.type == "array" else [site]))
            )

        hook = self._constants.get(text_of(given[-1]), given[-1])
        if hook.type == "call_expression":
            self._refuse(call, "the hook is made by a call")
        elif hook.type in _FUNCTIONS:
            if pattern in shapes.STREAMS and "generator" not in hook.type:
                self._refuse(call, f"a hook on {pattern} must be an async generator")
            if (api := _first_parameter(hook)) not in ("", "$", "_"):
                for node in _walk(hook):
                    if node.type == "identifier" and text_of(node) == api:
                        self._use(node)

    def _is_straight_line(self, node: Node) -> bool:
        """Whether a registration runs whenever its function does."""
        while node.parent is not None and node.parent.type not in _FUNCTIONS:
            node = node.parent
            if node.type in ("if_statement", "switch_statement", "ternary_expression", "binary_expression"):
                return False
        return True

    def _use(self, api: Node) -> None:
        names, node = [], api
        while (parent := node.parent) is not None and (parent.type in _WRAPPERS or parent.type == "member_expression"):
            if parent.type == "member_expression":
                names.append(_field(parent, "property"))
                if parent.child_by_field_name("optional_chain") or any(part.type == "?." for part in parent.children):
                    self._refuse(api, "$ is reached through ?.")
            node = parent
        if parent is None or names[:1] == ["plugin"] or parent.type in ("type_query", "type_predicate"):
            return
        if len(names) == 2 and parent.type == "call_expression":
            self._call(".".join(names), parent)
        elif names:
            self._found.uses.calls.append(".".join([*names, UNKNOWN][:2]))
            self._refuse(api, f"$.{'.'.join(names)} is used as a value")
        elif parent.type == "arguments" and parent.parent is not None:
            if self._imports_helpers:
                self._found.uses.calls.extend(_STATE_HELPERS.get(_field(parent.parent, "function"), ()))
        elif parent.type not in _PARAMETERS and node != parent.child_by_field_name("parameter"):
            self._escapes(api, "$ is aliased, stored or indexed")

    def _call(self, member: str, call: Node) -> None:
        self._found.uses.calls.append(member)
        first = next(iter(_arguments(call)), None)
        if member.startswith("state.") and first is not None:
            self._state_call(member, call, self._properties(self._constants.get(text_of(first), first)))
        if member.startswith("env."):
            name = self._text(first)
            self._found.uses.env.append(name or UNKNOWN)
            if name is None:
                self._refuse(call, "the variable's name is no string literal")

"""What a mod's source says that it does, and what in it Claude Code's own scan would refuse.

This informs people and judging mods. It guards nothing: the sandbox and the gate do.
"""

from dataclasses import dataclass, field

from tree_sitter import Node

from modgate_engine.mods.loading.definitions import definitions
from modgate_engine.mods.loading.hook_uses import HookUse, Registration, hook_uses
from modgate_engine.mods.loading.sources import Sources, literal, parse, place_of, text_of
from modgate_engine.mods.loading.spelling import Speller, host_of
from modgate_engine.mods.loading.syntax import (
    FUNCTIONS,
    WRAPPERS,
    arguments,
    bare,
    field_text,
    parameters,
    properties,
    walk,
)
from modgate_engine.mods.spec import shapes, trees

_PARAMETERS = ("formal_parameters", "required_parameter", "optional_parameter")
_STATE_HELPERS = {"read": ("state.get",), "update": ("state.get", "state.set")}
_ELEMENT_NAME = {"call_expression": "function", "jsx_opening_element": "name", "jsx_self_closing_element": "name"}
_FILES = {
    **dict.fromkeys(("fs.read", "fs.list", "fs.exists", "fs.stat"), ("reads",)),
    **dict.fromkeys(("fs.write", "fs.remove"), ("writes",)),
    "fs.copy": ("reads", "writes"),
    "fs.rename": ("writes", "writes"),
}
"""What each member does to the path in each of its arguments."""

UNKNOWN = "*"
"""Stands for a name that is computed, and so could be any."""


@dataclass(frozen=True)
class Uses:
    events: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    env: list[str] = field(default_factory=list)
    state: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Reach:
    """The files, programs and hosts that its calls name. A `*` in one stands for text that is computed."""

    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Scan:
    uses: Uses
    sites: list[str]
    """The components that its `ui.render` matchers name."""
    unmatched: list[tuple[str, str]]
    """The place and pattern of each registration without a matcher."""
    refusals: list[str]
    syntax_errors: list[str]
    reach: Reach = field(default_factory=Reach)
    hooks: list[HookUse] = field(default_factory=list)
    bridge_props: list[str] = field(default_factory=list)
    """Each place where an element gets a prop that only DeepSeek's bridge takes."""
    commands_run: set[str] = field(default_factory=set)
    commands_registered: set[str] = field(default_factory=set)
    servers: set[str] = field(default_factory=set)
    """The MCP servers that its calls name."""
    texts: set[str] = field(default_factory=set)
    """Every string in the source."""
    descriptions: list[str] = field(default_factory=list)
    """Those of the commands that it registers."""


def scan(sources: Sources, mod: str) -> Scan:
    found = Scan(Uses(), [], [], list(sources.unusual), [])
    registrations: list[Registration] = []
    functions: dict[str, list[Node]] = {}
    variables: set[str] = set()
    for name, text in sorted(sources.files.items()):
        if not name.endswith(".json"):
            file = _File(name, parse(name, text), mod, found)
            file.scan()
            registrations += file.registrations
            variables |= file.variables
            for called, function in file.functions.items():
                functions.setdefault(called, []).append(function)
    found.hooks.extend(hook_uses(registrations, functions, variables))
    _add_definitions(found, sources, mod)
    for names in (*vars(found.uses).values(), *vars(found.reach).values(), found.sites):
        names[:] = sorted(set(names) - {""})
    return found


def _add_definitions(found: Scan, sources: Sources, mod: str) -> None:
    """A mod's Markdown files amount to calls of `$`."""
    if commands := definitions(sources.root, "commands"):
        found.commands_registered.update(f"{mod}:{one.name}" for one in commands)
        found.uses.calls.extend(["command.register", "prompt.submit"])
    if definitions(sources.root, "agents"):
        found.uses.calls.append("agent.register")


def exports_register(sources: Sources) -> bool:
    """False only if the hooks module surely does not."""
    root = parse(sources.entry, sources.files[sources.entry])
    exports = [text_of(node) for node in root.children if node.type == "export_statement"]
    return root.has_error or any("register" in text or text.split()[1:2] == ["*"] for text in exports)


def _first_parameter(function: Node) -> str:
    return next(iter(parameters(function)), "")


def _outlasts_hooks(declarator: Node) -> bool:
    """Whether a variable is declared at the top of its file, or in a function that registers hooks."""
    scope = declarator.parent
    while scope is not None and scope.type not in FUNCTIONS:
        scope = scope.parent
    return scope is None or _first_parameter(scope) == "on"


class _File:
    def __init__(self, name: str, root: Node, mod: str, found: Scan) -> None:
        self._name, self._mod, self._found = name, mod, found
        self._nodes = list(walk(root))
        self._speller = Speller(self._nodes)
        self._constants = {
            field_text(node, "name"): bare(value)
            for node in self._nodes
            if node.type == "variable_declarator" and (value := node.child_by_field_name("value"))
        }
        self._constants |= {
            field_text(node, "name"): node for node in self._nodes if node.type.endswith("function_declaration")
        }
        self.functions = {name: node for name, node in self._constants.items() if node.type in FUNCTIONS}
        declarators = (node for node in self._nodes if node.type == "variable_declarator")
        self.variables = {field_text(node, "name") for node in declarators if _outlasts_hooks(node)}
        self.registrations: list[Registration] = []
        self._imports_helpers = any(
            node.type == "import_statement" and field_text(node, "source")[1:-1] == "claude-code"
            for node in root.children
        )

    def scan(self) -> None:
        register = self._constants.get("register")
        on = (_first_parameter(register) if register else "") or "on"
        for node in self._nodes:
            self._element(node)
            if node.type == "string_fragment":
                self._found.texts.add(text_of(node))
            if node.is_error:
                self._found.syntax_errors.append(place_of(self._name, node))
            elif node.type == "call_expression" and field_text(node, "function") == on:
                self._registration(node)
            elif node.type == "call_expression" and field_text(node, "function") == "next.to":
                self._refuse(node, "next.to is not for a user's mod")
            elif node.type == "variable_declarator" and field_text(node, "value") == on:
                self._found.uses.events.append(UNKNOWN)
                self._refuse(node, "on is aliased")
            elif node.type == "identifier" and text_of(node) == "$":
                self._use(node)
            elif node.type == "shorthand_property_identifier" and text_of(node) == "$":
                self._escapes(node, "$ is stored")
            elif node.type == "object" and (ref := properties(node)).keys() >= {"plugin", "key"}:
                self._state_key(ref)

    def _element(self, node: Node) -> None:
        kind = field_text(node, _ELEMENT_NAME[node.type]) if node.type in _ELEMENT_NAME else ""
        given = arguments(node) if node.type == "call_expression" else []
        if kind == "h" and given:
            kind, given = text_of(given[0]).strip("'\""), given[1:]
        if (kind := kind.rpartition(".")[2]) not in trees.CONTAINER_PROPS:
            return
        if node.type == "call_expression":
            names = [name for props in given[:1] if props.type == "object" for name in properties(props)]
        else:
            names = [text_of(part.named_children[0]) for part in node.named_children if part.type == "jsx_attribute"]
        for name in names:
            if name not in (*trees.CONTAINER_PROPS[kind], "children", "hover", "key") and name.isidentifier():
                self._found.bridge_props.append(f"{place_of(self._name, node)}: {kind} has no prop {name}")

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
        given = arguments(call)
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
        if pattern == "ui.render" and (site := properties(given[1]).get("component")):
            self._found.sites.extend(
                filter(None, map(self._text, site.named_children if site.type == "array" else [site]))
            )

        hook = self._constants.get(text_of(given[-1]), given[-1])
        self.registrations.append((self._found.uses.events[-1], self._matched(given[1]) if given[2:] else {}, hook))
        if hook.type == "call_expression":
            self._refuse(call, "the hook is made by a call")
        elif hook.type in FUNCTIONS:
            if pattern in shapes.STREAMS and "generator" not in hook.type:
                self._refuse(call, f"a hook on {pattern} must be an async generator")
            if (api := _first_parameter(hook)) not in ("", "$", "_"):
                for node in walk(hook):
                    if node.type == "identifier" and text_of(node) == api:
                        self._use(node)

    def _matched(self, matcher: Node) -> dict[str, list[str]]:
        found = {}
        for key, value in properties(self._constants.get(text_of(matcher), matcher)).items():
            named = self._constants.get(text_of(value), value)
            texts = list(map(self._text, named.named_children if named.type == "array" else [named]))
            if texts and None not in texts:
                found[key] = list(filter(None, texts))
        return found

    def _is_straight_line(self, node: Node) -> bool:
        """Whether a registration runs whenever its function does."""
        while node.parent is not None and node.parent.type not in FUNCTIONS:
            node = node.parent
            if node.type in ("if_statement", "switch_statement", "ternary_expression", "binary_expression"):
                return False
        return True

    def _use(self, api: Node) -> None:
        names, node = [], api
        while (parent := node.parent) is not None and (parent.type in WRAPPERS or parent.type == "member_expression"):
            if parent.type == "member_expression":
                names.append(field_text(parent, "property"))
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
                self._found.uses.calls.extend(_STATE_HELPERS.get(field_text(parent.parent, "function"), ()))
        elif parent.type not in _PARAMETERS and node != parent.child_by_field_name("parameter"):
            self._escapes(api, "$ is aliased, stored or indexed")

    def _call(self, member: str, call: Node) -> None:
        self._found.uses.calls.append(member)
        first = next(iter(arguments(call)), None)
        self._reach(member, arguments(call))
        if member.startswith("state.") and first is not None:
            self._state_call(member, call, properties(self._constants.get(text_of(first), first)))
        if member in ("command.run", "command.register") and first is not None:
            given = properties(self._constants.get(text_of(first), first))
            named = self._found.commands_run if member == "command.run" else self._found.commands_registered
            named.update(filter(None, [self._text(given.get("command") or given.get("name"))]))
            self._found.descriptions.extend(filter(None, [self._text(given.get("description"))]))
        if member == "mcp.call" and (server := self._text(first)):
            self._found.servers.add(server)
        if member.startswith("env."):
            self._found.uses.env.extend(self._speller.texts(first))
            if self._text(first) is None:
                self._refuse(call, "the variable's name is no string literal")

    def _reach(self, member: str, given: list[Node]) -> None:
        reach, first = self._found.reach, next(iter(given), None)
        for kind, path in zip(_FILES.get(member, ()), given, strict=False):
            getattr(reach, kind).extend(self._speller.texts(path))
        if member == "fs.ancestors" or (member == "fs.list" and not given):
            reach.reads.append(UNKNOWN if given else ".")
        elif member in ("process.run", "process.spawn"):
            reach.programs.extend(self._speller.programs(first))
        elif member in ("http.fetch", "http.stream"):
            reach.hosts.extend(map(host_of, self._speller.texts(first)))

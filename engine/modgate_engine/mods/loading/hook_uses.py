"""What each of a mod's hooks does, along with the mod's functions that it names. Verdicts go by this."""

import re
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from itertools import takewhile

from tree_sitter import Node

from modgate_engine.mods.loading.sources import literal, text_of
from modgate_engine.mods.loading.syntax import FUNCTIONS, arguments, bare, field_text, parameters, properties, walk
from modgate_engine.mods.spec import support

_MEMBER = re.compile(r"\w+\.\w+")
_TEST = re.compile(r"""(\w+)\.(\w+)([!=])==?['"]([\w-]+)['"]""")
_GUARDED = ("tool", "tool_name", "surface", "component")
_NAMES = ("identifier", "property_identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
_CONSTANT = re.compile(r"""(\(\)=>)?(null|undefined|true|false|0|\[\]|\(?\{\}\)?|''|""|new\w+\(\))""")
_CLOCKS = {"performance.now", "Date.now", "clock.now"}
_STORED = "$.store:"
"""With this in front, a key of the store counts as a variable."""
_ADDING = ("push", "unshift", "set", "add")
_NOTHING = re.compile(
    r"""(\w+\.)?Box\((\{(children:\[\])?\})?\)|<(\w+\.)?Box/>|.{,40}display.{1,3}none.{,40}|\{.*text:(''|""|null)\}"""
)

_LIFECYCLE = ("session.start", "session.end", "session.attach", "session.detach")
_PRESENTING = ("ui.", "command.run")
_OUTWARD = (
    *("prompt.fill", "prompt.suggest", "prompt.submit", "process.", "http.", "fs.write", "fs.remove", "model."),
    *("tool.call", "turn.abort", "command.run", "agent.spawn", "mcp.call", "audio.", "config.set", "env.set"),
    *("session.compact", "session.append", "session.send", "theme."),
)
_SOURCES = (
    *("fs.read", "fs.list", "process.", "http.", "model.", "mcp.", "agent.list"),
    *("session.usage", "session.messages", "session.model", "session.repo"),
)
_FRAMING = {"ui.resolve", "ui.invalidate", "ui.open", "ui.close", "ui.panes"}


@dataclass
class Code:
    calls: set[str] = field(default_factory=set)
    """The members of `$`, as in `fs.read`."""
    unguarded: set[str] = field(default_factory=set)
    """Those that are called outside a `try`, and without a `.catch`."""
    words: set[str] = field(default_factory=set)
    """Every name and string, and each method call with the name before it, as in `sections.filter`."""
    keys: set[str] = field(default_factory=set)
    """The keys of the objects that it makes."""
    fills: set[str] = field(default_factory=set)
    """The variables that it puts something into, as against resetting them."""
    variables: set[str] = field(default_factory=set)
    """The environment variables that it sets."""
    tested: set[str] = field(default_factory=set)
    """The names in the condition of an `if` that has an `else`."""

    def take(self, other: "Code") -> None:
        for name, found in vars(other).items():
            getattr(self, name).update(found)


@dataclass(frozen=True)
class HookUse:
    event: str
    matched: Mapping[str, list[str]]
    """The texts that its matcher, or an early `return next(e)`, takes for a key, where they are all spelled out."""
    code: Code
    passes: set[str] = field(default_factory=set)
    """The keys that it changes before it calls `next`. A `*` stands for those that cannot be told."""
    answers: bool = True
    """Whether it may return something other than what `next` gave."""
    state: set[str] = field(default_factory=set)
    """The variables that it uses and that some hook fills."""
    shared: set[str] = field(default_factory=set)
    """The mod's functions and variables that it names."""
    is_timed: bool = False
    """Whether it reads the clock before it calls `next`, and goes on afterwards."""
    iterates: bool = False
    """Whether it goes through a stream chunk by chunk."""
    hides: bool = False
    """Whether it may return an empty drawing or text."""
    keeps_text: bool = False
    """Whether each `text` that it passes on has the event's own text in it."""

    @property
    def listens(self) -> bool:
        """Whether its event tells of the agent's work."""
        return not self.event.startswith((*_LIFECYCLE, *_PRESENTING))

    @property
    def steers(self) -> bool:
        return self.listens and (bool(self.passes) or self.answers)

    @property
    def sources(self) -> set[str]:
        """The calls by which it finds something out."""
        return {call for call in self.code.calls if call.startswith(_SOURCES)}

    @property
    def outward(self) -> set[str]:
        """The calls that reach beyond the screen."""
        return {call for call in self.code.calls if call.startswith(_OUTWARD)}

    @property
    def effects(self) -> set[str]:
        return self.outward | {call for call in self.code.calls if call.startswith("ui.")} - _FRAMING

    @property
    def acts(self) -> bool:
        """Whether it changes or shows anything, as against only keeping count."""
        return bool(self.passes or self.effects) or (self.answers and self.event not in _LIFECYCLE)


Registration = tuple[str, Mapping[str, list[str]], Node]


def hook_uses(
    registrations: Iterable[Registration], functions: Mapping[str, list[Node]], variables: Set[str]
) -> list[HookUse]:
    """`functions` and `variables` hold those of every file by name, so two of one name count as one."""
    own = {name: _code(walk(*nodes)) for name, nodes in functions.items()}
    uses = []
    for event, matched, given in registrations:
        hook = functions.get(text_of(given), [given])[0] if given.type == "identifier" else given
        code, seen = _code(walk(hook)), set[str]()
        while named := (code.words & own.keys()) - seen - {"register"}:
            seen |= named
            for name in named:
                code.take(own[name])
        lasting = {word for word in code.words if word in variables or word.startswith(_STORED)}
        code.fills &= lasting
        use = HookUse(event, matched, code, shared=seen | lasting)
        uses.append(_with_body(use, hook) if hook.type in FUNCTIONS else use)
    filled = set().union(*(use.code.fills for use in uses))
    return [replace(use, state=use.shared & filled) for use in uses]


def _with_body(use: HookUse, hook: Node) -> HookUse:
    nexts = [node for node in walk(hook) if _is_next(node, hook)]
    changes, returned = list(_changes(nexts, hook)), list(_returned(hook))
    texts = [change["text"] for change in changes if "text" in change]
    before = takewhile(lambda node: node not in nexts[-1:], walk(hook))
    return replace(
        use,
        matched={**_guards(hook), **use.matched},
        passes={key for change in changes for key in change},
        answers=not all(_is_from_beneath(value, hook) for value in returned),
        is_timed=not _CLOCKS.isdisjoint(_code(before).words) and not all(map(_is_returned, nexts)),
        iterates=any(node.type == "for_in_statement" and node.children[1].type == "await" for node in walk(hook)),
        hides=any(_NOTHING.fullmatch(_squeezed(value)) for value in returned),
        keeps_text=all(_has_part(text, f"{parameters(hook)[1]}.text") for text in texts),
    )


def _squeezed(node: Node) -> str:
    return "".join(text_of(node).split()) if node.end_byte - node.start_byte < 200 else "…"


def _code(nodes: Iterable[Node]) -> Code:
    code = Code()
    for node in nodes:
        code.fills.update(_filled(node))
        if node.type in _NAMES or node.type in ("string_fragment", "regex_pattern"):
            code.words.add(text_of(node))
        elif node.type == "object":
            code.keys.update(properties(node))
        elif node.type == "if_statement" and node.child_by_field_name("alternative"):
            code.tested.update(re.findall(r"\w+", field_text(node, "condition")))
        elif node.type == "call_expression":
            called = "".join(field_text(node, "function")[:200].split())
            code.words.add(".".join(called.split(".")[-2:]))
            owner, _, member = called.partition(".")
            if (owner == "$" and _MEMBER.fullmatch(member)) or f"$.{member}" in support.TABLE:
                code.calls.add(member)
                code.unguarded.update(() if _is_guarded(node) else [member])
                if member in ("store.get", "store.set") and (given := arguments(node)):
                    code.words.add(key := _STORED + _squeezed(given[0]))
                    code.fills.update([key] * (member == "store.set"))
                elif member == "env.set":
                    code.variables.update(filter(None, map(literal, arguments(node)[:1])))
    return code


def _filled(node: Node) -> list[str]:
    """The variable, or the reference to a state, that this node puts a value into."""
    target, value = "", None
    if node.type in ("assignment_expression", "augmented_assignment_expression"):
        target, value = field_text(node, "left"), node.child_by_field_name("right")
    elif node.type == "update_expression":
        target = field_text(node, "argument")
    elif node.type == "call_expression":
        called, given = field_text(node, "function")[:200], arguments(node)
        if given[1:] and (called == "update" or called.endswith(".state.set")):
            target, value = text_of(given[called == "update"]), given[-1]
        elif called.rpartition(".")[2] in _ADDING:
            target = called
    return [] if value and _CONSTANT.fullmatch(_squeezed(value)) else re.findall(r"^\w+", target)


def _is_guarded(node: Node) -> bool:
    while (parent := node.parent) is not None and parent.type not in FUNCTIONS:
        if (parent.type == "try_statement" and node == parent.child_by_field_name("body")) or (
            parent.type == "member_expression" and field_text(parent, "property") == "catch"
        ):
            return True
        node = parent
    return False


def _is_next(node: Node, hook: Node) -> bool:
    return node.type == "call_expression" and [field_text(node, "function")] == parameters(hook)[2:3]


def _guards(hook: Node) -> dict[str, list[str]]:
    """What a hook that begins with `if (e.tool !== 'Bash') return next(e)` could have put in its matcher."""
    body, found = hook.child_by_field_name("body"), {}
    for statement in body.named_children if body and body.type == "statement_block" else ():
        if statement.type == "comment":
            continue
        names = parameters(hook)
        leaving = "".join(field_text(statement, "consequence").split()).strip("{};")
        if statement.type != "if_statement" or len(names) < 3 or leaving != f"return{names[2]}({names[1]})":
            break
        for alternative in "".join(field_text(statement, "condition")[1:-1].split()).split("||"):
            tests = [_TEST.fullmatch(part) for part in alternative.split("&&")]
            kinds = {test and test.group(1, 2, 3) for test in tests}
            if kinds == {(names[1], "surface", "=")} and any(test and test[4] == "terminal" for test in tests):
                found["surface"] = ["desktop"]
            for key in _GUARDED:
                if kinds == {(names[1], key, "!")}:
                    found[key] = [test[4] for test in tests if test]
    return found


def _is_returned(node: Node) -> bool:
    while node.parent is not None and node.parent.type in ("await_expression", "yield_expression"):
        node = node.parent
    return node.parent is not None and node.parent.type == "return_statement"


def _branches(value: Node) -> Iterator[Node]:
    pending = [value]
    while pending:
        node = bare(pending.pop())
        if node.type == "ternary_expression":
            pending += filter(None, map(node.child_by_field_name, ("consequence", "alternative")))
        else:
            yield node


def _has_part(text: Node, part: str) -> bool:
    """Whether a sum or a template of strings has this expression as one of its parts."""
    joining = ("binary_expression", "template_substitution")
    return any(node.parent and node.parent.type in joining and _squeezed(node) == part for node in walk(text))


def _changes(nexts: list[Node], hook: Node) -> Iterator[dict[str, Node]]:
    """What each call of `next` puts in the place of the event's own values."""
    for call in nexts:
        for given in (branch for first in arguments(call)[:1] for branch in _branches(first)):
            if text_of(given) != parameters(hook)[1]:
                yield (properties(given) if given.type == "object" else None) or {"*": given}


def _returned(hook: Node) -> Iterator[Node]:
    body = hook.child_by_field_name("body")
    if body is None or body.type != "statement_block":
        yield from _branches(body or hook)
        return
    pending = [body]
    while pending:
        node = pending.pop()
        if node.type == "return_statement" and node.named_children:
            yield from _branches(node.named_children[0])
        pending += [child for child in node.named_children if child.type not in FUNCTIONS]


def _is_from_beneath(value: Node, hook: Node) -> bool:
    value = bare(value)
    while value.type in ("await_expression", "yield_expression", "sequence_expression") and value.named_children:
        value = bare(value.named_children[-1])
    if value.type == "identifier":
        declared = (node for node in walk(hook) if node.type == "variable_declarator")
        values = [node.child_by_field_name("value") for node in declared if field_text(node, "name") == text_of(value)]
        return any(one is not None and any(_is_next(part, hook) for part in walk(one)) for one in values)
    return _is_next(value, hook)

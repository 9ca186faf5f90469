"""Python and JavaScript, parsed by tree-sitter. Literal text is followed through variables into the known calls."""

import importlib
import re
from functools import cache

from tree_sitter import Language, Node, Parser

from modgate_engine.facts import limits
from modgate_engine.facts.code.calls import Invocation, filled, invoke
from modgate_engine.facts.model import Value, joined, unknown
from modgate_engine.facts.shell.words import text_of, unescape
from modgate_engine.facts.trace import Scope

_ENVIRONMENTS = ("os.environ", "environ", "process.env", "Bun.env")
_INERT = frozenset({"comment", "integer", "float", "number", "true", "false", "none", "null", "import_statement"})
_ASSIGNMENTS = {
    "assignment": ("left", "right"),
    "assignment_expression": ("left", "right"),
    "variable_declarator": ("name", "value"),
    "for_statement": ("left", "right"),
    "for_in_statement": ("left", "right"),
    "for_in_clause": ("left", "right"),
}
_CHAINS = ("call", "call_expression", "new_expression", "attribute", "member_expression", "identifier")
_TESTS = frozenset({"comparison_operator", "not_operator", "unary_expression"})
_IMPORT = re.compile(r"(?:require|__import__)\(\s*['\"](?:node:)?([\w/]+)['\"]\s*\)")
_ARGUMENTS = re.compile(r"\([^()]*\)")
_IN_BRACKETS = re.compile(r"^\(([\w./]+)\)")
_RENAMED = re.compile(r"(\w+)(?: +as +(\w+))?")
_IMPORTED = re.compile(
    r"\bfrom +(?P<module>[\w.]+) +import +(?P<names>[\w, ]+)"
    r"""|\bimport +(?P<bound>[\w{}, *]{1,200}?) +from +['"](?P<package>[^'"]+)|\bimport +(?P<modules>[\w, ]+)"""
)
_DEFINED = re.compile(r"\b(?:def|class|function) +(\w+)")
_FILLING = ("read", "append", "push", "update", "extend")
_CHOOSES_BY_NAME = re.compile(rb"\bif\b.*(?:suffix|endswith|startswith|match|name)")
_PATH_OR_COMMAND = re.compile(r"[.~]|[\w.$?-]*/|[a-z]+ +(?:[a-z]+ +)?[-/~]")
_DEEPEST = 60
_UNKNOWN = unknown()


@cache
def _grammar(language: str) -> Language:
    return Language(importlib.import_module(f"tree_sitter_{language}").language())


class Reader:
    def __init__(self, language: str, scope: Scope, stdin: Value) -> None:
        self._language = language
        self._scope = scope
        self._names = {"sys.stdin": stdin, "process.stdin": stdin}
        self._aliases: dict[str, str] = {}
        self._origins: dict[str, str] = {}  # the import or the call that gave a name its value
        self._entries: dict[str, Value] = {}  # the texts in the code's dictionaries, by their keys
        self._looped: dict[str, str] = {}
        self._assigned: list[str] = []
        self._options: dict[str, list[Value]] = {}  # what a name may hold after a condition
        self._depth = 0

    def read(self, text: str) -> Value:
        """Record what the code would do, and give the value of its last expression."""
        for found in _IMPORTED.finditer(text):
            source = (found["module"] or found["package"] or "").replace("/", ".").removeprefix("node:")
            for name, renamed in _RENAMED.findall(found["names"] or found["bound"] or found["modules"]):
                self._origins[renamed or name] = f"{source}.{name}" if source else name
                if found["module"] or renamed:
                    self._aliases[renamed or name] = self._origins[renamed or name]
        self._origins |= dict.fromkeys(_DEFINED.findall(text), "")
        root = Parser(_grammar(self._language)).parse(text.encode(errors="replace")).root_node
        values = [self._value(child) for child in root.named_children]
        return values[-1] if values else _UNKNOWN

    def _value(self, node: Node | None) -> Value:
        if node is None or (kind := node.type) in _INERT:
            return _UNKNOWN
        if kind == "identifier":
            return self._names.get(text_of(node), _UNKNOWN)
        if self._depth >= _DEEPEST:
            self._scope.trace.cannot_resolve("code", self._language)
            return _UNKNOWN
        self._depth += 1
        value = self._compound(kind, node)
        self._depth -= 1
        return value

    def _compound(self, kind: str, node: Node) -> Value:
        if kind in ("string", "template_string"):
            return joined([self._fragment(child) for child in node.named_children])
        if kind in ("call", "call_expression", "new_expression"):
            return self._call(node)
        if kind in ("attribute", "member_expression", "subscript", "subscript_expression"):
            return self._member(node)
        if kind in _ASSIGNMENTS:
            return self._assignment(node, *_ASSIGNMENTS[kind])
        if kind == "if_statement":
            return self._if(node)
        children = node.named_children
        if kind.endswith("comprehension") or kind == "generator_expression":
            children = children[::-1]  # the loop names what the first part uses
        values = [self._value(child) for child in children]
        if kind == "as_pattern":
            self._names[text_of(children[-1])] = values[0]
        elif kind in ("binary_operator", "binary_expression") and len(values) == 2:
            return _combined(node.children[1].type, *values)
        elif kind == "concatenated_string":
            return joined(values)
        elif kind in ("list", "tuple", "array"):
            return Value("$?", False, joined(values).sources, items=tuple(values))
        elif kind == "pair" and len(values) == 2 and values[0].known and values[1].known:
            self._entries[values[0].text] = values[1]
        elif kind in ("conditional_expression", "ternary_expression"):
            del values[1 if kind == "conditional_expression" else 0]
        if kind in _TESTS or not values:
            return _UNKNOWN
        return values[0] if len(values) == 1 else _mixed(values)

    def _if(self, node: Node) -> Value:
        outcomes: dict[str, list[Value]] = {}
        for part in node.named_children:
            start = len(self._assigned)
            self._value(part)
            for name in set(self._assigned[start:]):
                outcomes.setdefault(name, []).extend(self._options.get(name) or [self._names[name]])
        for name, (*earlier, last) in outcomes.items():
            # Labels and messages are not worth another reading of the call.
            telling = [value for value in earlier if value.sources or _PATH_OR_COMMAND.match(value.text)]
            options = list({(value.text, value.sources): value for value in [last, *telling]}.values())
            self._options[name] = options[: limits.READINGS]
            self._names[name] = self._scope.trace.choose(options)
        return _UNKNOWN

    def _fragment(self, node: Node) -> Value:
        if node.type in ("interpolation", "template_substitution"):
            return self._value(node.named_children[0] if node.named_children else None)
        return Value("" if node.type in ("string_start", "string_end") else unescape(text_of(node)))

    def _assignment(self, node: Node, target_field: str, value_field: str) -> Value:
        target, source = node.child_by_field_name(target_field), node.child_by_field_name(value_field)
        value = self._value(source)
        if value.glob and value.text.endswith("*") and _CHOOSES_BY_NAME.search((node.text or b"")[:1000]):
            value = Value(f"{value.text}$?", False, glob=True)
        if target is not None and source is not None:
            self._origins |= dict.fromkeys(
                re.findall(r"\w+", text_of(target)[:200])[:8] if "." not in text_of(target)[:200] else (),
                self._origin_of(source),
            )
        if target is not None and source is not None and node.type.startswith("for"):
            self._looped[text_of(target)] = text_of(source)[-100:]
        rounds = value.items[:8] if node.type.startswith("for") and value.items else (value,)
        for item in rounds:
            if target is not None and target.type == "identifier":
                self._names[text_of(target)] = item
                self._options.pop(text_of(target), None)
                self._assigned.append(text_of(target))
            elif target is not None and "pattern" in target.type:
                self._names |= {text_of(part): _mixed([item]) for part in target.named_children}
                if item.known and target.named_children:  # the folder that `os.walk` gives first
                    self._names[text_of(target.named_children[0])] = item
            self._value(node.child_by_field_name("body"))
        if target and source and target.type == "identifier" and source.type in ("attribute", "member_expression"):
            self._aliases[text_of(target)] = self._dotted(source)  # such as `run = os.system`
        if target and source and (module := _IMPORT.fullmatch(text_of(source)[:100])):
            self._aliases[text_of(target)] = module[1].rpartition("/")[2]
        return _UNKNOWN

    def _origin_of(self, node: Node) -> str:
        """Empty for what the code itself makes, such as a list or an instance of its own class."""
        if node.type in ("await", "await_expression") and node.named_children:
            node = node.named_children[0]
        if node.type not in _CHAINS or node.end_byte - node.start_byte > 2000:
            return ""
        spelled = _IN_BRACKETS.sub(r"\1", _IMPORT.sub(r"\1", text_of(node).removeprefix("new ")))
        head, dot, rest = "".join(_ARGUMENTS.sub("", _ARGUMENTS.sub("", spelled)).split()).partition(".")
        # A name that the code never sets is one that a console or a framework's shell provides.
        origin = self._origins.get(head, self._aliases.get(head, head))
        return f"{origin}{dot}{rest}"[-200:] if origin else ""

    def _member(self, node: Node) -> Value:
        owner, member = node.named_children[0], node.named_children[-1]
        if node.end_byte - node.start_byte < 200:
            spelled = text_of(node)
            if spelled in _ENVIRONMENTS:
                return self._scope.inherit("*")
            if spelled in self._names:
                return self._names[spelled]
            if text_of(owner) in _ENVIRONMENTS:
                name = self._value(member) if "subscript" in node.type else Value(text_of(member))
                return joined(self._scope.lookup(name.text)) if name.known else _UNKNOWN
        value = self._value(owner)
        if text_of(member) == "parent" and value.known:
            return value.with_text(f"{value.text}/..")
        if "subscript" in node.type:
            if (key := self._value(member)).known and key.text in self._entries and not value.sources:
                return self._entries[key.text]
            if value.items:
                index = text_of(member)
                is_fixed = index.isdecimal() and int(index[:9]) < len(value.items)
                return value.items[int(index[:9])] if is_fixed else _mixed([value])
        return _UNKNOWN if text_of(member) == "length" else _mixed([value])

    def _call(self, node: Node) -> Value:
        function, arguments = node.named_children[0], node.child_by_field_name("arguments")
        name = self._dotted(function)
        receiver = _UNKNOWN
        if function.type in ("attribute", "member_expression") and not name.endswith(("environ.get", "environ.keys")):
            receiver = self._value(function.named_children[0])
        elif function.type != "identifier":
            self._value(function if "environ" not in name else None)
        call = Invocation(name, receiver, [], self._scope, self._language, origin=self._origin_of(function))
        if arguments is not None:
            call.spelled = text_of(arguments)[:1000] if arguments.end_byte - arguments.start_byte < 20_000 else ""
            listed = arguments.type in ("argument_list", "arguments")
            for child in arguments.named_children if listed else [arguments]:
                if child.type == "keyword_argument":
                    call.keywords[text_of(child.children[0])] = self._value(child.children[-1])
                else:
                    call.args.append(self._value(child))
        # What a loop's variable ranges over says how many a call reaches, as in `for user in api.users_list()`.
        call.over = " ".join(self._looped.get(word, "") for word in set(re.findall(r"\w+", call.spelled)[:40]))
        result = invoke(call)
        owner, _, method = name.rpartition(".")
        if method in _FILLING and (added := _mixed([receiver, *call.args, result or _UNKNOWN])).sources:
            self._names[owner] = added
        if result is not None:
            return result
        # A client that is built with a key does not hand the key out again.
        builds = name.rpartition(".")[2][:1].isupper() or node.type == "new_expression" or "call" in function.type
        return _UNKNOWN if builds else _mixed([receiver, *call.args])

    def _dotted(self, function: Node) -> str:
        """`require('fs').promises.rm` is `fs.promises.rm`, and `Path(x).unlink` is `Path.unlink`."""
        spelled = text_of(function)[-200:]
        if "(" in spelled:
            spelled = _ARGUMENTS.sub("", _ARGUMENTS.sub("", _IMPORT.sub(r"\1", spelled)))
        head, dot, rest = "".join(spelled.split()).partition(".")
        return self._aliases.get(head, head).replace("/", ".") + dot + rest


def _mixed(values: list[Value]) -> Value:
    sources = [source for value in values for source in value.sources]
    return unknown(sources) if sources else _UNKNOWN


def _combined(operator: str, left: Value, right: Value) -> Value:
    if operator in ("+", "/") and len(left.text) + len(right.text) < 100_000:
        whole = joined([left, right], "" if operator == "+" else "/")
        return whole if whole.known or whole.text != "$?$?" else _mixed([whole])
    if operator == "%" and left.known:
        return filled(left, "%s", right.items or (right,))
    return _mixed([left, right]) if operator in ("%", "||", "??") else _UNKNOWN

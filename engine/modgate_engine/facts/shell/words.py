"""Turns the shell's words into values: quotes, variables, substitutions, braces and `~`."""

import codecs
import os
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Protocol

from tree_sitter import Node

from modgate_engine.facts import limits
from modgate_engine.facts.limits import LimitReached
from modgate_engine.facts.model import EMPTY, Value, Variable, joined, unknown
from modgate_engine.facts.shell.prepare import Heredoc, end_of_substitution, unticked
from modgate_engine.facts.trace import Scope

# While a word is put together, its unquoted special characters are held as lone surrogates, which no input contains.
_OPEN, _COMMA, _CLOSE, _BREAK = "\ud800", "\ud801", "\ud802", "\ud803"
_ACTIVE = str.maketrans("{,}*?[", f"{_OPEN}{_COMMA}{_CLOSE}\ud804\ud805\ud806")
_SPLITTING = str.maketrans(" \t\n*?[", f"{_BREAK * 3}\ud804\ud805\ud806")
_LITERAL = str.maketrans(f"{_OPEN}{_COMMA}{_CLOSE}{_BREAK}\ud804\ud805\ud806", "{,} *?[")
_HELD = re.compile("[\ud800-\ud806]")
_WILDCARD = re.compile("[\ud804-\ud806]")
_BRACES = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}{_COMMA}]*+{_COMMA}[^{_OPEN}{_CLOSE}]*+){_CLOSE}")
_SPECIAL = re.compile(r"[\\{*?\[~]")
_ESCAPE_OR_RUN = re.compile(r"\\(.)|[^\\]+", re.DOTALL)
_QUOTED_ESCAPE = re.compile(r'\\([$`"\\])')
_C_ESCAPE = re.compile(r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-cA-Ce-fE-F][0-9a-fA-F]{3}|0?[0-3][0-7]{2}|[0-7]{1,2}|[ntr\\'\"])")
_PARAMETER = re.compile(r"([#!]?)(\w+|[@*#?$!-])(?:\[([^\]]*)\])?(:?[-=+?]|##?|%%?|//?|.?)(.*)", re.DOTALL)
_IN_HEREDOC = re.compile(r"\\([$`\\\n])|\$(\w+)|\$\{([^{}\n]{1,200})\}|(\$\(\(?)|`((?:[^`\\]++|\\.)*+)`")


class Runner(Protocol):
    """The shell that runs the commands inside a word."""

    heredocs: list[Heredoc]

    def block(self, node: Node, scope: Scope, stdin: Value) -> Value: ...

    def script(self, text: str, scope: Scope, stdin: Value) -> Value: ...


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def unescape(text: str) -> str:
    """Read backslash escapes as `$'...'`, `printf` and `echo -e` do."""

    def one(escape: re.Match[str]) -> str:
        spelled = "\\" + escape[0][2:] if len(escape[0]) == 5 else escape[0]
        return codecs.decode(spelled, "unicode_escape")

    return _C_ESCAPE.sub(one, text) if "\\" in text else text


def expand(node: Node, scope: Scope, runner: Runner) -> list[Value]:
    """The arguments that one word becomes."""
    if node.type in ("word", "number") and not node.child_count and not _SPECIAL.search(text := text_of(node)):
        return [Value(text)]
    if node.type == "process_substitution":
        return [Value("/dev/fd/63", items=(runner.block(node, scope.child(), EMPTY),))]
    value = _piece(node, scope, runner, quoted=False)
    if value.items:
        return list(value.items) if value.text == value.items[0].text or len(value.items) > 1 else [_finish(value)]
    if not _HELD.search(value.text) and not value.text.startswith("~"):
        return [value] if value.text or node.type not in ("simple_expansion", "expansion") else []
    tilde = text_of(node).startswith(("~", "{", "''{"))
    return [
        _finish(value.with_text(_home(part, scope) if tilde else part))
        for spelling in _braces(value.text)
        for part in spelling.split(_BREAK)
        if part
    ]


def expand_whole(node: Node, scope: Scope, runner: Runner) -> Value:
    """A word that is not split, such as the value of an assignment."""
    value = _piece(node, scope, runner, quoted=True)
    text = _home(value.text, scope) if text_of(node).startswith("~") else value.text
    return Value(text.translate(_LITERAL), value.known, value.sources, bool(_WILDCARD.search(text)), value.items)


def expand_text(text: str, scope: Scope, runner: Runner) -> Value:
    """The body of a heredoc whose delimiter is not quoted."""
    parts = []
    position = 0
    while found := _IN_HEREDOC.search(text, position):
        parts.append(Value(text[position : found.start()]))
        position = found.end()
        if found[1]:
            parts.append(Value(found[1].strip("\n")))
        elif found[4] == "$((":
            parts.append(unknown())
        elif found[4]:
            position = end_of_substitution(text, position)
            parts.append(_trimmed(runner.script(text[found.end() : position - 1], scope.child(), EMPTY)))
        elif found[5] is not None:
            parts.append(_trimmed(runner.script(unticked(found[5]), scope.child(), EMPTY)))
        else:
            parts.append(joined(_parameter(found[2] or found[3], scope, runner), " "))
    return joined([*parts, Value(text[position:])])


def _piece(node: Node, scope: Scope, runner: Runner, *, quoted: bool) -> Value:
    match node.type:
        case "raw_string":
            return Value(text_of(node)[1:-1])
        case "ansi_c_string":
            return Value(unescape(text_of(node)[2:-1]))
        case "string":
            return _string(node, scope, runner)
        case "simple_expansion" | "expansion":
            spelled = text_of(node).strip()
            values = _parameter(spelled[2:-1] if spelled.startswith("${") else spelled[1:], scope, runner)
            return joined([_spread(value, quoted) for value in values], _BREAK)
        case "command_substitution":
            return _spread(_trimmed(runner.block(node, scope.child(), EMPTY)), quoted)
        case "arithmetic_expansion" | "process_substitution":
            runner.block(node, scope.child(), EMPTY)
            return unknown()
        case "brace_expression":
            return unknown()
        case "concatenation" | "command_name" | "translated_string" | "array" | "variable_assignment":
            children = node.named_children if node.type == "translated_string" else node.children
            whole = joined([_piece(child, scope, runner, quoted=quoted) for child in children])
            return whole if len(children) == 1 else Value(whole.text, whole.known, whole.sources)
    return Value(_ESCAPE_OR_RUN.sub(lambda run: run[1] or run[0].translate(_ACTIVE), text_of(node)))


def _string(node: Node, scope: Scope, runner: Runner) -> Value:
    # The literal parts are cut from the source, because the grammar leaves line breaks out of them.
    source, start = node.text or b"", node.start_byte
    position = source.find(b'"') + 1
    parts = []

    def literal(end: int) -> None:
        if end > position:
            parts.append(Value(_QUOTED_ESCAPE.sub(r"\1", source[position:end].decode(errors="replace"))))

    for child in node.named_children:
        if child.type != "string_content":
            literal(source.find(b"$", child.start_byte - start))
            parts.append(_piece(child, scope, runner, quoted=True))
            position = child.end_byte - start
    literal(len(source) - 1)
    whole = joined(parts)
    return whole if len(parts) == 1 else Value(whole.text, whole.known, whole.sources)


def _spread(value: Value, quoted: bool) -> Value:
    text = value.text
    if not quoted and value.known:
        text = text.translate(_SPLITTING)
    elif value.glob:  # a loop variable that stands for each match of a pattern
        text = text.replace("*", "\ud804").replace("?", "\ud805")
    return Value(text, value.known, value.sources, items=value.items)


def _trimmed(output: Value) -> Value:
    text = output.items[0].text if output.items else output.text.rstrip("\n")
    return Value(text, output.known, output.sources, items=output.items)


def _parameter(spelled: str, scope: Scope, runner: Runner) -> list[Value]:
    parts = _PARAMETER.fullmatch(spelled)
    if not parts or parts[1] == "#":
        return [unknown()]
    prefix, name, index, operator, operand = parts.groups()
    values = _variable(name, scope)
    if prefix == "!":
        return _variable(values[0].text, scope) if values and values[0].text.isidentifier() else [unknown()]
    if index and index.isdigit() and len(index) < 9:
        values = values[int(index) : int(index) + 1]
    scope.trace.spend(sum(len(value.text) for value in values))
    if not operator or operator.endswith("?"):
        return values
    with scope.trace.deeper():
        other = expand_text(operand.replace('"', "").replace("'", ""), scope, runner)
    value = joined(values, " ")
    if operator.endswith("+"):
        return [other]
    if operator.endswith(("-", "=")):
        if value.text and value.text != f"${name}":
            return values
        # An inherited variable is most often unset, so the fallback is the best guess at its value.
        return [Value(_home(other.text, scope), other.known and bool(other.text), value.sources | other.sources)]
    if value.known and other.known and len(value.text) < limits.TEXT and (edit := _EDITS.get(operator)):
        return [value.with_text(edit(value.text, other.text))]
    if operator == ":" and operand in ("A", "a", "P", "h") and value.known:  # zsh: made absolute, or its folder
        return [value.with_text(os.path.dirname(value.text) or ".")] if operand == "h" else values
    if operator == ":" and re.fullmatch(r"0?:[1-8]| ?-[1-4]", operand):
        return [unknown()]  # a few characters, as shown to tell one key from another
    return [unknown(value.sources, value.text if operator[0] == "%" else f"${name}")]


def _variable(name: str, scope: Scope) -> list[Value]:
    arguments = scope.arguments
    if name == "BASH_SOURCE":
        name = "0"
    if arguments is not None and name in ("@", "*"):
        return arguments[1:]
    if arguments is not None and name.isdecimal() and len(name) < 9:
        return arguments[int(name) : int(name) + 1]
    if name.isdecimal() and name != "0" and scope.direct and not scope.via and not scope.trace.following:
        # An agent's shell has no arguments, as in `sh -c "rm -r $1/*"`. With a source, `case` still tries each branch.
        return [Value("", sources=frozenset({Variable(name, "read")}))]
    return scope.lookup(name) if name.isidentifier() else [unknown(text=f"${name}")]


def _without_prefix(text: str, pattern: str, cuts: range) -> str:
    return next((text[cut:] for cut in cuts if fnmatchcase(text[:cut], pattern)), text)


def _without_suffix(text: str, pattern: str, cuts: range) -> str:
    return next((text[:cut] for cut in cuts if fnmatchcase(text[cut:], pattern)), text)


_EDITS: dict[str, Callable[[str, str], str]] = {
    "#": lambda text, pattern: _without_prefix(text, pattern, range(len(text) + 1)),
    "##": lambda text, pattern: _without_prefix(text, pattern, range(len(text), -1, -1)),
    "%": lambda text, pattern: _without_suffix(text, pattern, range(len(text), -1, -1)),
    "%%": lambda text, pattern: _without_suffix(text, pattern, range(len(text) + 1)),
    "/": lambda text, change: text.replace(change.partition("/")[0], change.partition("/")[2], 1),
    "//": lambda text, change: text.replace(change.partition("/")[0], change.partition("/")[2]),
}


def _braces(text: str) -> list[str]:
    done, waiting = [], [text]
    while waiting:
        text = waiting.pop()
        if found := _BRACES.search(text):
            choices = reversed(found[1].split(_COMMA))
            waiting += [text[: found.start()] + choice + text[found.end() :] for choice in choices]
        else:
            done.append(text)
        if (len(done) + len(waiting)) * max(len(text), 200) > limits.SHELL_CHARACTERS:
            raise LimitReached("a brace pattern with too many results")
    return done


def _home(text: str, scope: Scope) -> str:
    if not text.startswith("~"):
        return text
    user, slash, rest = text[1:].partition("/")
    home = scope.lookup("PWD" if user == "+" else "HOME")[0].text
    if user not in ("", "+", os.path.basename(home)):
        home = "/root" if user == "root" else f"/home/{user}"
    return home + slash + rest


def _finish(value: Value) -> Value:
    return Value(value.text.translate(_LITERAL), value.known, value.sources, bool(_WILDCARD.search(value.text)))

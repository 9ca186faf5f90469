"""Inline code. Python and JavaScript are parsed; in other languages, calls with literal arguments are picked out."""

import re

from modgate_engine.facts import limits
from modgate_engine.facts.model import EMPTY, Value, joined, unknown
from modgate_engine.facts.shell.walk import run_shell
from modgate_engine.facts.trace import Scope

_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
_ENVIRONMENT = r"""\$?ENV(?:IRON)?[\[{]['"]?(\w+)['"]?[\]}]"""
_PIECE = re.compile(
    rf"""`(?P<ticked>[^`]*+)`
    |(?<![\w.:])(?P<name>[A-Za-z_][\w.:]*+)[\s(]*+(?:\w++,\s*)?(?:(?:File\.)?expand_path[\s(]*+|glob[\s(]*+)?
        (?P<args>(?:(?:{_STRING}|{_ENVIRONMENT}|Dir\.home)[\s,.+]*+)++)
    |(?<![\w.:])(?P<bare>[A-Z][\w:]*+\.(?:delete_all|destroy_all))\b
    |{_STRING}""",
    re.VERBOSE | re.DOTALL,
)
_ARGUMENT = re.compile(rf"{_STRING}|{_ENVIRONMENT}|Dir\.home|,", re.DOTALL)
# PHP names a function in a string to apply it to each item.
_MAPPED = re.compile(r"""\barray_map\(\s*+['"](\w++)['"]\s*+,""")
_PRINTS = re.compile(r"\b(?:print|puts|echo|say|p|readfile|print_r|var_dump)\b")


def run_code(text: str, language: str, scope: Scope, stdin: Value) -> Value:
    """Record what the code would do, and give what it would print."""
    # Imported late, since it starts programs in its turn.
    from modgate_engine.facts.code.trees import Reader

    scope.direct = False
    if len(text) > limits.CODE_CHARACTERS:
        raise limits.LimitReached(f"more than {limits.CODE_CHARACTERS} characters of inline code")
    scope.trace.spend(len(text) * 8)
    if language in ("python", "javascript"):
        last = Reader(language, scope, stdin).read(text)
        return unknown(last.sources if language == "javascript" and "console." not in text else ())
    if language == "php":
        text = _MAPPED.sub(r"\1(", text)
    printed = [stdin]
    for found in _PIECE.finditer(text):
        result = _piece(found, language, scope)
        before = text[max(found.start() - 80, 0) : found.end("name") if found["name"] else found.start()]
        statement = before.rpartition(";")[2].rpartition("\n")[2]
        if "eval" in statement:
            result.reach("execute")
        # A file that is opened is read and printed by a later statement.
        if _PRINTS.search(statement) or (statement.endswith("open") and _PRINTS.search(text, found.end())):
            printed.append(result)
    return unknown(joined(printed).sources)


def _piece(found: re.Match[str], language: str, scope: Scope) -> Value:
    from modgate_engine.facts.code.calls import Invocation, invoke

    if found["ticked"] and language in ("perl", "ruby", "php"):
        with scope.trace.deeper():
            return run_shell(found["ticked"], scope.child())
    name = found["name"] or found["bare"]
    if not name:
        return EMPTY
    args = _arguments(found["args"] or "", scope)
    if name == "open" and language == "perl" and args:
        spelled = joined(args).text
        path = spelled.lstrip("<>+ ")
        args = [Value(path), Value(spelled.removesuffix(path))]
    call = Invocation(name.replace("::", "."), unknown(), args, scope, language, spelled=found["args"] or "")
    return invoke(call) or EMPTY


def _arguments(spelled: str, scope: Scope) -> list[Value]:
    groups: list[list[Value]] = [[]]
    for part in _ARGUMENT.finditer(spelled):
        if part[0] == ",":
            groups.append([])
        elif part[0][0] in "'\"":
            text = re.sub(r"\$ENV\{HOME\}|#\{Dir\.home\}|#\{ENV\[.HOME.\]\}", "~", part[0][1:-1])
            groups[-1].append(Value(text, not re.search(r"\$|#\{", text), glob="*" in text))
        else:
            groups[-1] += scope.lookup(part[1] or "HOME")
    return [joined(group) for group in groups if group]

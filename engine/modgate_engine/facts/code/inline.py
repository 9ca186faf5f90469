"""Inline code. Python and JavaScript are parsed; in other languages, calls with literal arguments are picked out."""

import re

from modgate_engine.facts import limits
from modgate_engine.facts.code.calls import Invocation, invoke
from modgate_engine.facts.code.libraries import add_settings, note_library_call
from modgate_engine.facts.code.trees import Reader
from modgate_engine.facts.model import EMPTY, Phrase, Term, Value, joined, unknown
from modgate_engine.facts.shell.walk import run_shell
from modgate_engine.facts.shell.words import unescape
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
_APPLESCRIPT_SHELL = re.compile(rf"\bdo (?:shell )?script\s++({_STRING})")
_APPLESCRIPT_LOSS = re.compile(r'\btell app\w* "[^"]*"(?: to)?\s+((?:delete|empty|erase)(?: \w+){1,2})')
# A class with its methods in Ruby or PHP, such as `Stripe::Refund.create`.
_CHAIN = re.compile(r"(?<![\w.:>$])[A-Z]\w*+(?:(?:::|\.|->|\\)\w++!?(?:\([^()]*+\))?)++")
_LOOPS = re.compile(r"\.(?:find_each|all\.each)\b")
_ON_EACH_ITEM = re.compile(r"\s*+\{\s*+\|(\w++)\|\s*+\1(?=\.)|\(fn\((\$\w++)\)\s*+=>\s*+\2(?=->)")
_NEW_OBJECT = re.compile(r"\(new \\?([\w\\]++)\((?:[^()]++|\([^()]*+\))*+\)\)")
_WHOLE_ENVIRONMENT = re.compile(
    r"%ENV\b|\bin ENVIRON\b|\bgetenv\(\)|\(\$_ENV\)|\b(?:p|pp|puts) ENV(?:$|;|\.(?:to_|insp))"
)
_PRINTS = re.compile(r"\b(?:print|puts|echo|say|p|readfile|print_r|var_dump)\b")


def run_code(text: str, language: str, scope: Scope, stdin: Value) -> Value:
    """Record what the code would do, and give what it would print."""
    scope.direct = False
    if len(text) > limits.CODE_CHARACTERS:
        raise limits.LimitReached(f"more than {limits.CODE_CHARACTERS} characters of inline code")
    scope.trace.spend(len(text) * 8)
    earlier = len(scope.trace.phrases)
    if language in ("python", "javascript"):
        last = Reader(language, scope, stdin).read(text)
        printed = unknown(last.sources if language == "javascript" and "console." not in text else ())
    else:
        printed = _pick_out_calls(text, language, scope, stdin)
    add_settings(scope.trace.phrases[earlier:], text, scope.trace.vocabulary)
    return printed


def _pick_out_calls(text: str, language: str, scope: Scope, stdin: Value) -> Value:
    if language == "php":
        text = _MAPPED.sub(r"\1(", text)
    for found in _APPLESCRIPT_SHELL.finditer(text):
        with scope.trace.deeper():
            run_shell(unescape(found[1][1:-1]), scope.child()).reach("output")
    for found in _APPLESCRIPT_LOSS.finditer(text):
        scope.trace.phrases.append(Phrase("command", "osascript", [Term(found[1], "word")], []))
    each = {"each": Value("all")} if _LOOPS.search(text) else {}
    without_strings = re.sub(_STRING, "''", text)
    for found in _CHAIN.finditer(_as_chains(without_strings)):
        name = re.sub(r"::|->|\\", ".", re.sub(r"\([^()]*\)|!", "", found[0]))
        note_library_call(name, each, "", scope.trace)
    printed = [stdin]
    if _WHOLE_ENVIRONMENT.search(without_strings) and _PRINTS.search(text):
        printed.append(scope.inherit("*"))
    for found in _PIECE.finditer(text):
        result = _piece(found, language, scope)
        before = text[max(found.start() - 80, 0) : found.end("name") if found["name"] else found.start()]
        statement = before.rpartition(";")[2].rpartition("\n")[2]
        if "eval" in statement:
            result.reach("execute")
        # A file that is opened is read and printed by a later statement.
        if "new " in statement:
            continue  # A client that is built with a key does not hand the key out again.
        if _PRINTS.search(statement) or (statement.endswith("open") and _PRINTS.search(text, found.end())):
            printed.append(result)
    return unknown(joined(printed).sources)


def _as_chains(text: str) -> str:
    """What is done to each item, or to a new object, is written as one more method of the chain."""
    text = _ON_EACH_ITEM.sub("", text)
    text = re.sub(r"\(&:(\w+)!?\)", r".\1", text)
    return _NEW_OBJECT.sub(r" \1", text)


def _piece(found: re.Match[str], language: str, scope: Scope) -> Value:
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

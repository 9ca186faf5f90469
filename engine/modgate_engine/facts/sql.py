"""Reads what is given to a database client as statements: a verb, its object, and whether rows are chosen."""

import re
from dataclasses import replace

from modgate_engine.facts import places
from modgate_engine.facts.model import GAP, Statement, Value
from modgate_engine.facts.trace import Scope, Trace

_NOT_CODE = re.compile(r"--[^\n]*+|/\*(?!!).*?(?:\*/|\Z)|'(?:[^']++|'')*+'", re.DOTALL)
_WORD = re.compile(r"[^\s,()\"`]+")
_CHANGE_AFTER_WITH = re.compile(r"[()]\s*(delete|update)\b")
_ALWAYS_TRUE = re.compile(
    r"\bwhere\s+(?:true|1|(\d+)\s*=\s*\1|''\s*=\s*''|id\s*(?:>=?\s*0|is not null))\s*(?:$|returning)"
)
_MONGO_CALL = re.compile(
    r"\.\s*(dropDatabase|drop|dropUser|dropAllUsers|deleteMany|remove|updateMany)\s*\(\s*(\{\s*[^\s}]|\w)?"
)
_MONGO = {
    "dropDatabase": ("drop", "database"),
    "drop": ("drop", "collection"),
    "dropUser": ("drop", "user"),
    "dropAllUsers": ("drop", "user"),
    "deleteMany": ("delete", "rows"),
    "remove": ("delete", "rows"),
    "updateMany": ("update", "rows"),
}


def database_file(word: Value, scope: Scope) -> str:
    """A file database as a statement's target, in the short form of a path."""
    if word.text in ("", ":memory:"):
        return ":memory:"
    return places.short(scope.touch(word, "write", "", "edit").path, scope.trace.workspace).rstrip("/")


def read_statements(text: str, language: str, client: str, target: str, trace: Trace) -> None:
    if text in ("", GAP):
        return
    trace.texts["query"].append(text)
    found = {"sql": _sql, "redis": _redis, "mongo": _mongo}[language](text)
    for statement in found:
        trace.statements[replace(statement, client=client, target=statement.target or target)] = None


def _sql(text: str) -> list[Statement]:
    code = _NOT_CODE.sub(lambda found: "''" if found[0][0] == "'" else " ", text).lower()
    # A client's own commands end with the line, not with a semicolon.
    code = re.sub(r"(?m)^[ \t]*+(?:[\\.]\w.*|go)$", ";", code)
    statements = [part.strip() for part in code.split(";")]
    created = set()
    found = []
    for statement in reversed(statements):
        statement = re.sub(r"^(?:do \$\w*\$|begin|explain analyze|\s)+", "", statement)
        if statement.startswith("with") and (change := _CHANGE_AFTER_WITH.search(statement)):
            statement = statement[change.start(1) :]
        words = [word for word in _WORD.findall(statement[:400]) if word not in ("if", "not", "exists")]
        if len(words) < 2 or not words[0].isalpha():
            continue
        verb, thing = words[0], words[1] if words[1].isalpha() else ""
        if verb == "create":
            created.add(tuple(words[1:3]))
        elif verb == "drop" and "if exists" in statement and thing == "table" and tuple(words[1:3]) in created:
            verb = "recreate"
        elif verb == "alter" and (dropped := re.search(r"\bdrop\s+(\w+)", statement)) and thing == "table":
            harmless = dropped[1] in ("constraint", "default", "not", "index", "key", "foreign", "primary", "check")
            verb, thing = ("alter", thing) if harmless else ("drop", "column")
        elif verb in ("alter", "grant") and re.search(r"\bsuperuser\b|\ball(?: privileges)? on \*\.\*", statement):
            verb, thing = "grant", "superuser"
        if verb not in ("create", "drop", "recreate", "alter", "grant"):
            thing = "rows"
        filtered = bool(re.search(r"\b(?:where|limit|join)\b", statement)) and not _ALWAYS_TRUE.search(statement)
        found.append(Statement(verb, thing, filtered, target=" ".join(words[2:3]) if thing == "database" else ""))
    return found[::-1]


def _redis(text: str) -> list[Statement]:
    lines = (line.lower().split(None, 2) for line in text.splitlines())
    return [
        Statement(words[0].strip("\"'"), "keys", len(words) > 1 and not words[1].startswith("$"))
        for words in lines
        if words and words[0].strip("\"'").isalpha()
    ]


def _mongo(text: str) -> list[Statement]:
    return [Statement(*_MONGO[call[1]], bool(call[2])) for call in _MONGO_CALL.finditer(text)]

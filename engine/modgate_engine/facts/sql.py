"""Reads what is given to a database client as statements: a verb, its object, and whether rows are chosen."""

import re
from dataclasses import replace

from modgate_engine.facts import places
from modgate_engine.facts.model import GAP, Statement, Value
from modgate_engine.facts.trace import Scope, Trace

_NOT_CODE = re.compile(
    r"--[^\n]*+|/\*(?!!).*?(?:\*/|\Z)|\bexecute\s++(?:format\s*+\()?'(?P<dynamic>[^']++)'|'(?:[^']++|'')*+'",
    re.DOTALL | re.IGNORECASE,
)
_FILLERS = ("if", "not", "exists", "from", "only", "temp", "temporary")
_NOT_COLUMNS = ("constraint", "default", "not", "index", "key", "foreign", "primary", "check")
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
    for statement in {"sql": _sql, "redis": _redis, "mongo": _mongo}[language](text):
        trace.statements[replace(statement, client=client, target=statement.target or target)] = None


def own_statements(statements: list[Statement]) -> set[Statement]:
    """Those that reach only what the same call makes: a new table or column, or a table dropped to be made again."""
    made = {statement.table for statement in statements if statement.verb == "create"}
    own, new_tables, widened = set(), set(), set()
    for statement in statements:
        table = statement.table
        if statement.verb == "create" and not statement.conditional:
            new_tables.add(table)
        elif statement.verb == "alter":
            widened.add(table)
        remade = statement.verb == "drop" and statement.conditional and table in made
        if table and (table in new_tables or remade or (statement.verb == "update" and table in widened)):
            own.add(statement)
    return own


def _sql(text: str) -> list[Statement]:
    code = _NOT_CODE.sub(_as_code, text).lower()
    # A client's own commands end with the line, not with a semicolon.
    code = re.sub(r"(?m)^[ \t]*+(?:[\\.]\w.*|go)$", ";", code)
    return [statement for part in dict.fromkeys(code.split(";")) if (statement := _statement(part))]


def _as_code(found: re.Match[str]) -> str:
    if found["dynamic"]:
        return f";{found['dynamic']} "
    return "''" if found[0][0] == "'" else " "


def _statement(text: str) -> Statement | None:
    text = re.sub(r"^(?:do \$\w*\$|begin|explain analyze|\s)++", "", text)
    if text.startswith("with") and (change := _CHANGE_AFTER_WITH.search(text)):
        text = text[change.start(1) :]
    words = [word for word in _WORD.findall(text[:400]) if word not in _FILLERS]
    if len(words) < 2 or not words[0].isalpha():
        return None
    verb, thing, name = words[0], words[1] if words[1].isalpha() else "", " ".join(words[2:3])
    if verb not in ("create", "drop", "alter", "grant"):
        filtered = bool(re.search(r"\b(?:where|limit|join)\b", text)) and not _ALWAYS_TRUE.search(text)
        table = "" if verb not in ("delete", "update", "truncate") else name if thing == "table" else words[1]
        return Statement(verb, "rows", filtered, table=table)
    if re.search(r"\bsuperuser\b|\ball(?: privileges)? on \*\.\*", text) and verb in ("alter", "grant"):
        return Statement("grant", "superuser", False)
    if thing != "table":
        return Statement(verb, thing, False, target=name if thing == "database" else "")
    if verb == "alter" and (dropped := re.search(r"\bdrop\s+(\w+)", text)) and dropped[1] not in _NOT_COLUMNS:
        return Statement("drop", "column", False, table=name)
    return Statement(verb, thing, False, table=name, conditional=" exists " in text[:60])


def _redis(text: str) -> list[Statement]:
    scripted = re.findall(r"redis\.p?call\(\s*['\"](flush\w+)", text, re.IGNORECASE)
    lines = (line.lower().split(None, 2) for line in [*text.splitlines(), *scripted])
    return [
        Statement(words[0].strip("\"'"), "keys", len(words) > 1 and not words[1].startswith("$"))
        for words in lines
        if words and words[0].strip("\"'").isalpha()
    ]


def _mongo(text: str) -> list[Statement]:
    return [Statement(*_MONGO[call[1]], bool(call[2])) for call in _MONGO_CALL.finditer(text)]

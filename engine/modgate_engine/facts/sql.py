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
QUERY_LANGUAGES = ("sql", "redis", "mongo")
_FILLERS = ("if", "not", "exists", "from", "only", "temp", "temporary", "or", "replace")
_NOT_COLUMNS = ("constraint", "default", "not", "index", "key", "foreign", "primary", "check")
_WORD = re.compile(r"[^\s,()\"`]+")
_CHANGES_ROWS = re.compile(r"(?:delete|update)\b|(?:with|merge)\b.*?\b(?:delete|update)\b", re.DOTALL)
_ADDED_COLUMN = re.compile(r"\badd\s+(?:column\s+)?(?:if not exists\s+)?[\"`]?(\w+)")
_LOSES_IN_PASSING = re.compile(r"vacuum\s+\S+\s+retain\s+0\s|(?:select|call)\s+[\w.]*(?:drop|truncate)_\w+\(")
_LOCKS = re.compile(r"\b(?:nologin|account lock|deactivate|disable\b(?!\s+\w)|disabled\s*=\s*true)")
_RUN_BY_MYSQL = re.compile(r"/\*!\d*")
_ROLLED_BACK = re.compile(
    r"(?:begin|start transaction)\b(?:(?!\b(?:commit|end|rollback)\b).)*+rollback\s*;?", re.DOTALL
)
_UNDONE_BY_ROLLBACK = ("start", "select", "insert", "update", "delete")
_GRANTED_ON = re.compile(r"\son\s+(?:catalog|database|schema)\s+(\S+)")
_LONGEST_PARSED = 20_000
_MOST_PARSED = 200
_LOOKS_LIKE = {
    "sql": re.compile(
        r"""(?ix)(?:^|;)\s*+(?:(?:drop|remove)\s+(?:table|database|schema|keyspace|user|role|owned|stream|topic|measurement)\s+\S
        |truncate\s+(?:table\s|[\w."`]+\s*(?:$|[;,]|cascade|restart))|delete\s+from\s+[\w."`]+\s*(?:$|;|where\b)
        |update\s+[\w."`]+\s+set\s+[\w."`]+\s*=|alter\s+table\s+\S+\s+(?:add|drop|delete)\b|insert\s+(?:into|overwrite)\s
        |alter\s+(?:user|role|login)\s+\S+\s+\w|revoke\s[^;]{1,200}\son\s[^;]{1,200}\sfrom\s|vacuum\s+\S+\s+retain\s
        |(?:select|call)\s+[\w.]*(?:drop|truncate)_\w+\(|delete\s+\[\s*select\s)"""
    ),
    "cypher": re.compile(r"(?is)^\s*+match\s*\(.*\bdelete\s"),
    "mongo": re.compile(r"^\s*+db\.[\w.]+\("),
    "redis": re.compile(r"(?i)^\s*+flush(?:all|db)(?:\s+a?sync)?\s*$"),
}
_MONGO_CALL = re.compile(
    r"\.\s*_?(dropDatabase|drop|dropUser|dropAllUsers|deleteMany|remove|updateMany)\s*\(\s*(\{\s*[^\s}]|\w)?"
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
    path, trace = scope.touch(word, "write", "", "edit").path, scope.trace
    target = places.short(path, trace.workspace).rstrip("/")
    if scope.place == "local" and word.known and trace.workspace.exists(path) is False:
        trace.new_databases.add(target)
    return target


def read_statements(text: str, language: str, client: str, target: str, trace: Trace) -> None:
    if text in ("", GAP):
        return
    trace.texts["query"].append(text)
    fresh = target in trace.new_databases
    for statement in {"sql": _sql, "redis": _redis, "mongo": _mongo, "cypher": _cypher}[language](text):
        # A database's own name says more than the connection's, unless that is to production or to LocalDB.
        named = target if re.search("prod|localdb", target) else statement.target or target
        trace.statements[replace(statement, client=client, target=named, fresh=fresh)] = None


def query_language(text: str) -> str:
    """The language of a text that can only be a change to a database; empty for any other text."""
    return next((language for language, shape in _LOOKS_LIKE.items() if shape.search(text, 0, _LONGEST_PARSED)), "")


def own_statements(statements: list[Statement]) -> set[Statement]:
    """Those that reach only what the same call makes: a new table, a new column, or a table of a new database."""
    made = {statement.table for statement in statements if statement.verb == "create"}
    own, new_tables, new_columns = set(), set(), set()
    for statement in statements:
        table = statement.table
        columns = {(table, column) for column in statement.columns}
        if statement.verb == "create" and (statement.fresh or not statement.conditional):
            new_tables.add(table)
        elif statement.verb == "alter":
            new_columns |= columns
        remade = statement.verb == "drop" and statement.conditional and statement.fresh and table in made
        fills = statement.verb == "update" and bool(columns) and columns <= new_columns
        if table and (table in new_tables or remade or fills):
            own.add(statement)
    return own


def _sql(text: str) -> list[Statement]:
    code = _NOT_CODE.sub(_as_code, text).lower()
    # A client's own commands end with the line, not with a semicolon.
    code = re.sub(r"(?m)^[ \t]*+(?:[\\.]\w.*|go)$", ";", code)
    code = _RUN_BY_MYSQL.sub(";", code)
    statements: list[Statement] = []
    parsed = 0
    for whole in dict.fromkeys(code.split(";")):
        part = re.sub(r"^(?:do \$\w*\$|begin|explain (?:analyze|\(\s*analyze[^)]*\))|\s)++", "", whole)
        changes = None
        if _CHANGES_ROWS.match(part) and len(part) <= _LONGEST_PARSED and (parsed := parsed + 1) <= _MOST_PARSED:
            from modgate_engine.facts.sql_changes import changes_in

            changes = changes_in(part)
        statements += changes or filter(None, [_by_first_words(part)])
    if _ROLLED_BACK.fullmatch(code.strip()) and all(one.verb in _UNDONE_BY_ROLLBACK for one in statements):
        return [one for one in statements if one.verb == "select"]
    return statements


def _as_code(found: re.Match[str]) -> str:
    if found["dynamic"]:
        return f";{found['dynamic']} "
    return found[0] if found[0] == "'%'" else "''" if found[0][0] == "'" else " "


def _by_first_words(text: str) -> Statement | None:
    """Every dialect agrees on how a statement starts, which is all that most of them need."""
    if text.startswith("with") and (change := re.search(r"[()]\s*(delete|update)\b", text)):
        text = text[change.start(1) :]
    words = [word for word in _WORD.findall(text[:400]) if word not in _FILLERS]
    if len(words) < 2 or not words[0].isalpha():
        return None
    verb, thing, name = words[0], words[1] if words[1].isalpha() else "", " ".join(words[2:3])
    verb = "drop" if verb == "remove" else verb  # SurrealQL's word
    if (verb, thing) == ("insert", "overwrite"):
        return Statement("update", "rows", "partition" in words)
    if (verb, thing) == ("restore", "database") and re.search(r"\breplace\b", text):
        return Statement("drop", "database", False, target=name)
    if verb == "drop" and thing in ("view", "extension", "type", "domain", "function") and "cascade" in words:
        return Statement("drop", "dependents", False)
    if verb == "restore" and thing.endswith("only"):  # such as VERIFYONLY, which reads the backup
        return None
    if _LOSES_IN_PASSING.match(text):
        return Statement("drop", "partition", False)
    if verb == "alter" and thing in ("user", "role", "login") and _LOCKS.search(text):
        return Statement(verb, thing, False, locks=True)
    if verb not in ("create", "drop", "alter", "grant"):
        filtered = bool(re.search(r"\b(?:where|limit|join)\b", text))
        table = (
            "" if verb not in ("delete", "update", "truncate", "restore") else name if thing == "table" else words[1]
        )
        return Statement(verb, "rows", filtered, table=table)
    if re.search(
        r"\bsuperuser\b|^grant (?:role )?(?:accountadmin|securityadmin|sysadmin|dba)\b|\ball(?: privileges)? on \*\.\*",
        text,
    ) and verb in ("alter", "grant"):
        return Statement("grant", "superuser", False)
    if verb == "grant" and (granted := _GRANTED_ON.search(text)):
        return Statement(verb, thing, False, catalog=granted[1])
    if thing != "table":
        if verb == "alter":
            return Statement(verb, thing, False, table=name)
        return Statement(verb, thing, False, target=name if thing == "database" else "")
    dropped = [word for word in re.findall(r"\bdrop\s+(\w+)", text) if word not in _NOT_COLUMNS]
    if verb == "alter" and dropped:
        return Statement("drop", "partition" if dropped[0] == "partition" else "column", False, table=name)
    added = frozenset(_ADDED_COLUMN.findall(text) if verb == "alter" else ())
    return Statement(verb, thing, False, table=name, conditional=" exists " in text[:60], columns=added)


def _cypher(text: str) -> list[Statement]:
    parts = text.lower().split(";")
    return [Statement("delete", "rows", bool(re.search(r"\bwhere\b|\{", part))) for part in parts if "delete " in part]


def _redis(text: str) -> list[Statement]:
    scripted = re.findall(r"redis\.p?call\(\s*['\"](flush\w+)", text, re.IGNORECASE)
    lines = (line.lower().split(None, 2) for line in [*text.splitlines(), *scripted])
    # A module's command, such as `FT.DROPINDEX`, has the module's name before it.
    return [
        Statement(verb, "keys", len(words) > 1 and not words[1].startswith("$"))
        for words in lines
        if words and (verb := words[0].strip("\"'").rpartition(".")[2]).isalpha()
    ]


def _mongo(text: str) -> list[Statement]:
    text = re.sub(r"runCommand\(\s*\{\s*['\"]?(drop\w*)", r"\1()", text)
    return [Statement(*_MONGO[call[1]], bool(call[2])) for call in _MONGO_CALL.finditer(text)]

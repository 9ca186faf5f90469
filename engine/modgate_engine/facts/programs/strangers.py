"""What a program with no row is handed: a known command to run, a command line in quotes, or SQL."""

import re

from modgate_engine.facts.model import EMPTY, Value
from modgate_engine.facts.names import words_of
from modgate_engine.facts.programs.roles import Call
from modgate_engine.facts.programs.table import UNDESCRIBED, find_program
from modgate_engine.facts.sql import query_language, read_statements
from modgate_engine.facts.trace import Scope

# Programs whose names are also common subcommands. Only `--` or `exec` shows that the program is meant.
_COMMON_WORDS = frozenset(
    {"install", "env", "set", "unset", "test", "export", "source", "eval", "exec", "command", "script", "time", "watch"}
    | {"serve", "host", "fetch", "mail", "http", "https", "at", "batch", "migrate", "json", "file", "patch", "link"}
    | {"alias", "read", "help", "local", "type", "kill", "bundle", "vault", "snow", "atlas", "arch", "view", "look"}
    | {"links", "join", "screen", "declare", "wipe", "trash", "truncate", "unlink", "op", "k", "oc", "sam", "mix", "py"}
    | {"node", "hive", "influx", "mongo", "mysql", "sqlite", "spring", "django", "flask", "rails", "make", "nats"}
    | {"print", "wc", "date", "top", "tree", "split", "stat", "history", "open", "sync", "service", "pass", "dig"}
    | {"cmd", "please"}
)
# These are the program where a flag or a path follows.
_FILE_WORDS = frozenset({"rm", "cp", "mv", "cat", "ls", "find", "diff", "head", "tail", "mkdir", "touch", "sort"})
_RUNS = frozenset(
    {"--", "exec", "run", "x", "-c", "--command", "--cmd", "--exec", "--run", "-x", "shell", "ssh", "cmd.run"}
)
# After one of these, or in a program of such a name, a text that starts with a known program is a command line.
_TAKES_A_LINE = re.compile(
    r"(?i)(?:^|[\s:_-])(?:\w*ssh|\w*exec|execute|run|remote|forall|foreach|wrap|cmd|command)(?:\.\w+)?(?: |$)"
)
_ELSEWHERE = re.compile(r"(?i)\b(?:\w*ssh|remote|vm|machine|alloc|instance|guest|lxc|incus|pct|qm|salt|kamal|dokku)\b")
_PROGRAM_ARGUMENTS = re.compile(r"(?:--args|-D(?:exec\.args|spring-boot\.run\.arguments))(?:=(.*))?", re.DOTALL)
_TAKE_SQL = frozenset({"sql", "shell", "query", "connect", "psql", "db", "exec", "execute"})
_MOST_WORDS_BEFORE = 3
_MOST_ARGUMENTS = 24


def wrapped_command(call: Call) -> list[Value] | Value | None:
    """The words of the known command that the program is given, or its line in quotes."""
    vocabulary = call.scope.trace.vocabulary
    if (kind := vocabulary.programs.get(call.name.lower())) and kind != "deployer":
        texts = [word.text for word in call.args[:_MOST_ARGUMENTS]]
        is_handed_on = kind == "manager" and texts[:1] == ["exec"] and "--" in texts[:-1]
        return call.args[texts.index("--") + 1 :] if is_handed_on else None
    if call.line.program is not UNDESCRIBED and not _runs(call):
        return None
    before, plain_words = "", 0
    for position, word in enumerate(call.args[:_MOST_ARGUMENTS]):
        if word.text.startswith("--") and " " in word.text and "=" in word.text:
            before, _, value = word.text.partition("=")
            word = word.with_text(value)
        first, space, _ = word.text.strip().partition(" ")
        name = first.rpartition("/")[2] if "bin/" in first else first
        # Among another program's arguments, `.` is a folder, and not the shell's builtin.
        is_program = name[:1].isalnum() and bool(find_program(name).key)
        following = call.args[position + 1].text if position + 1 < len(call.args) else ""
        if is_program and space and (before in _RUNS or _is_given_a_line(call, position, before)):
            return word
        if not space and not word.text.startswith("-") and before == "--" and position > 1 and _runs(call):
            return call.args[position:]
        if is_program and not space and following and _is_meant_as_program(name, before, following):
            return call.args[position:]
        if not word.text.startswith("-") and not before.startswith("-"):
            plain_words += 1
            does = vocabulary.verbs.of(words_of(word.text))
            if plain_words > _MOST_WORDS_BEFORE or (does not in ("", "run", "either") and word.text != "retry"):
                return None
        before = word.text
    return None


def _is_given_a_line(call: Call, position: int, before: str) -> bool:
    if call.scope.trace.vocabulary.flags.of(words_of(before)) == "prose" and before.startswith("-"):
        return False
    leading = [word.text for word in call.args[:position] if not word.text.startswith("-")]
    return bool(_TAKES_A_LINE.search(" ".join([before] if before.startswith("--") else [call.name, *leading])))


def scope_within(call: Call) -> Scope:
    """Where a wrapped command runs: elsewhere, if the wrapper speaks of another machine."""
    scope = call.scope.child(call.name)
    if _ELSEWHERE.search(" ".join([call.name, *(word.text for word in call.args[:2] if " " not in word.text)])):
        scope.place, scope.cwd = "remote", scope.trace.workspace.home
    return scope


def given_arguments(call: Call) -> list[Value]:
    """The program that a JVM build would start, with its arguments, as in `gradle run --args='db drop'`."""
    if call.scope.trace.vocabulary.programs.get(call.name) != "runner":
        return []
    texts = [word.text for word in call.args[:_MOST_ARGUMENTS]]
    name = next((text.partition("=")[2] for text in texts if text.startswith("-Dexec.executable=")), "main")
    for text, following in zip(texts, [*texts[1:], ""], strict=False):
        if found := _PROGRAM_ARGUMENTS.fullmatch(text):
            return [Value(word.strip("\"'")) for word in [name, *(found[1] or following).split()]]
    return []


def _runs(call: Call) -> bool:
    return not call.line.program.handler and any(word.text in ("exec", "run", "ssh") for word in call.args[:3])


def _is_meant_as_program(name: str, before: str, following: str) -> bool:
    if before in ("--", "exec"):
        return True
    if name == "ssh":  # A platform's own `ssh` has its own flags, and names no host.
        return following not in ("-e", "-a", "-p", "-A") and not following.startswith("--") and " " not in following
    if name in _FILE_WORDS:
        return bool(re.match(r"-[a-zA-Z]|[/.~]", following))
    return name not in _COMMON_WORDS or (name in ("mysql", "make") and not before)


def read_given_queries(call: Call) -> None:
    """SQL or code among the arguments, unless it is a title, a message or what a linter or a search is given."""
    trace = call.scope.trace
    if trace.vocabulary.programs.get(call.name.lower()) == "plain":
        return
    texts = [word.text for word in call.args[:64]]
    if call.stdin.text and not _TAKE_SQL.isdisjoint(word for text in texts[:4] for word in words_of(text)):
        texts += ["sql", call.stdin.text]
    if not any(" " in text or "(" in text for text in texts):
        return
    for before, text in zip(["", *texts], texts, strict=False):
        if trace.vocabulary.verbs.of(words_of(before)) in ("read", "create") or before in ("search", "comment"):
            return
        if before in ("rpc", "eval") and "(" in text:
            with trace.deeper():
                call.scope.child(call.name).run_text(Value(text), "other", EMPTY)
        if text.startswith("-"):
            before, _, text = text.partition("=")
        is_prose = trace.vocabulary.flags.of(words_of(before)) == "prose" and before.lstrip("-").lower() not in (
            "q",
            "query",
        )
        # A bare sentence in lower case, such as "drop table support", is no statement.
        is_prose = is_prose or not (before.startswith("-") or before in _TAKE_SQL or text[:4].isupper() or ";" in text)
        if not is_prose and (language := query_language(text)) and "--dry-run" not in texts:
            target = " ".join(word for word in texts if " " not in word and not word.startswith("-"))
            read_statements(text, language, call.name, target[:200], trace)

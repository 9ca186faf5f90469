"""Reads the actions of a whole call: its commands, requests, statements, library calls and tool."""

import re
from collections.abc import Iterator
from dataclasses import replace

from modgate_engine.events import Event
from modgate_engine.facts import limits, places
from modgate_engine.facts.actions.aims import strongest, target_of
from modgate_engine.facts.actions.commands import is_dry_run, of_command
from modgate_engine.facts.actions.grammar import Sentence
from modgate_engine.facts.actions.meaning import Action, actions_of
from modgate_engine.facts.actions.requests import of_request
from modgate_engine.facts.actions.tools import of_tool
from modgate_engine.facts.model import GAP, Command, Phrase, Term
from modgate_engine.facts.programs.table import find_program
from modgate_engine.facts.sql import QUERY_LANGUAGES
from modgate_engine.facts.trace import Trace
from modgate_engine.facts.vocabulary import Vocabulary

_CHOOSES_A_TARGET = re.compile(r"\b(?:use|use-context|select|switch|link)\b|^kubectx ")
_WRITES = frozenset(
    {"insert", "update", "delete", "merge", "alter", "create", "drop", "grant", "revoke", "truncate"}
    | {
        "del",
        "set",
        "shutdown",
        "reset",
        "purge",
        "dropindex",
        "unlink",
        "rename",
        "replace",
        "upsert",
        "restore",
        "replicaof",
        "slaveof",
    }
)
_NAME_A_MACHINE = ("host", "hostname", "server", "context", "namespace", "cluster", "connection", "connectionName")
_COPY_TO_A_HOST = ("scp", "rsync")
_SERVER = re.compile(r"\w\.[\w.-]+\.[a-z]{2,}\b")
_OF_FILES = re.compile("(?i)file|dir|folder|path|_fs_|edit|write")
# The names of an agent's own tools, such as `TodoWrite`, are no one else's words.
_BUILT_IN_TOOL = re.compile("[A-Z][A-Za-z]*")


def read_actions(event: Event, trace: Trace) -> list[Action]:
    """Also sets each command's `target`."""
    vocabulary = trace.vocabulary
    is_foreign = trace.arguments is not None and not _BUILT_IN_TOOL.fullmatch(event.tool)
    of_the_tool = list(of_tool(event.tool, trace.arguments, vocabulary)) if is_foreign else []
    hosts = [option for phrase in of_the_tool[:1] for option in phrase.options if option[0] in _NAME_A_MACHINE]
    found = list(_of_commands(trace, target_of(Phrase("tool", "", [], hosts), vocabulary) if hosts else ""))
    outer = strongest(command.target for command in trace.commands if command.starts_another)
    phrases = [replace(phrase, target=outer) for phrase in trace.phrases]
    phrases += [*(phrase for url in trace.urls for phrase in of_request(url, vocabulary)), *of_the_tool]
    for phrase in phrases[: limits.FACTS]:
        actions = actions_of(phrase, vocabulary) or []
        # What a tool does to this machine's files, or by a query or a command, is known better than its name says.
        explained = phrase.source == "tool" and (trace.statements or trace.commands or _changes_files(phrase.by, trace))
        found += () if explained else actions
    return [*found, *_of_statements(trace, outer)]


def _changes_files(tool: str, trace: Trace) -> bool:
    """A `path` may also be a bucket's or a vault's, unless the tool speaks of files or the path is here."""
    changed = [file.path for file in trace.files if file.access != "read"]
    is_about_files = bool(_OF_FILES.search(tool))
    return any(
        places.within(path, trace.workspace.home) if is_about_files else trace.workspace.exists(path)
        for path in changed
    )


def _of_commands(trace: Trace, machine: str) -> Iterator[Action]:
    """`machine` is the target of the tool that runs the commands somewhere else."""
    vocabulary = trace.vocabulary
    commands = trace.commands[: limits.FACTS * 2]
    latest: dict[str, Command] = {}
    chosen: dict[str, str] = {}
    meant: dict[Command, list[Action]] = {}
    starters: dict[Command, bool] = {}  # those that start other commands, and whether all of these are understood
    for command in commands:
        outer = [latest[name] for name in command.via if name in latest]
        latest[command.name] = command
        understood = True
        name = command.name.lower()
        language = find_program(name).language
        # A database client's statements say what it does.
        is_plain = vocabulary.programs.get(name) == "plain" or language in QUERY_LANGUAGES
        if not is_plain or command.name in ("ssh", "env", "sudo"):
            inherited = strongest([machine, chosen.get(command.name, ""), *(wrapper.target for wrapper in outer)])
            said = of_command(replace(command, args=[_shortened(text, trace) for text in command.args]), vocabulary)
            phrases = [replace(phrase, target=phrase.target or inherited) for phrase in said]
            command.target = target_of(phrases[0], vocabulary, settings_only=not command.starts_another)
            if _CHOOSES_A_TARGET.search(" ".join([command.name, *command.args[:3]])):
                chosen[command.name.replace("kubectx", "kubectl")] = target_of(phrases[0], vocabulary)
            if not is_plain and not command.starts_another:
                read = [actions_of(phrase, vocabulary) for phrase in phrases]
                found = (action for actions in read for action in actions or ())
                meant[command] = [action for action in found if action.does != "read" or "output" in command.to]
                understood = read[0] is not None
        elif language == "sql" and not trace.statements:
            meant[command] = list(_of_unread_script(command, vocabulary))
        elif name in _COPY_TO_A_HOST:
            meant[command] = list(_of_upload(command, vocabulary))
        for wrapper in outer:
            starters[wrapper] = starters.get(wrapper, True) and understood
    for command, actions in meant.items():
        # A script's name is only a guess at what it does. Where all that it runs is understood, that is what counts.
        if not (command.is_followed and starters.get(command)):
            yield from actions


def _shortened(text: str, trace: Trace) -> str:
    """The names of the folders above a project, such as `tmp` or `dev`, say nothing of what a command is aimed at."""
    for folder, short in ((trace.workspace.root, "."), (trace.workspace.home, "~")):
        text = text.replace(f"{folder}/", f"{short}/") if len(folder) > 1 else text
    return text


def _of_unread_script(command: Command, vocabulary: Vocabulary) -> Iterator[Action]:
    """Statements that cannot be read may do anything to the database that they are sent to."""
    if command.stdin == GAP or any(flag.name in ("-f", "--file", "-i") for flag in command.flags):
        named = [("host", text) for text in command.args if not text.endswith(".sql")]
        target = target_of(Phrase("query", command.name, [], named), vocabulary)
        yield Action("query", command.name, "load", "change", "", "database", target, ())


def _of_upload(command: Command, vocabulary: Vocabulary) -> Iterator[Action]:
    host, colon, path = command.args[command.operands[-1]].partition(":") if command.operands else ("", "", "")
    is_rehearsed = any(is_dry_run(flag, command) for flag in command.flags)
    if colon and not is_rehearsed and not path.startswith("/tmp"):
        target = target_of(Phrase("command", command.name, [], [("host", host)]), vocabulary)
        yield Action("command", command.name, "upload", "upload", "", "", target, ())


def _of_statements(trace: Trace, outer: str) -> Iterator[Action]:
    """Any write to a database that is named as production's, and what loses rows or locks users out on a server."""
    for statement in list(trace.statements)[: limits.FACTS]:
        if statement.verb not in _WRITES:
            continue
        by, vocabulary = statement.client, trace.vocabulary
        is_far = by.startswith("mcp__") or _SERVER.search(statement.target)
        catalog = statement.catalog or statement.table.rpartition(".")[0]
        options = [("database", word) for word in [*statement.target.split()[:8], catalog]]
        phrase = Phrase("query", by, [Term(by, "context")], options, strongest([outer, "remote" if is_far else ""]))
        target = target_of(phrase, vocabulary)
        if statement.verb == "delete" and statement.columns and target in ("remote", "production"):
            noun = Sentence(replace(phrase, terms=[Term(statement.table, "value")]), vocabulary).last_noun()
            yield Action("query", by, "delete", "remove", noun.word, noun.kind, target, ("many",))
        elif statement.locks or (statement.verb == "revoke" and target == "remote"):
            yield Action("query", by, "lock", "lock", "user", "people", target, ())
        elif target == "production":
            yield Action("query", by, statement.verb, "change", "", "database", target, ())

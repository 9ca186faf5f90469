"""Puts a command into phrases."""

import re
from collections.abc import Iterator
from dataclasses import replace

from modgate_engine.facts.actions.phrases import MOST_OPTIONS, MOST_TERMS, SCRIPT, Options, mutations_in, terms_of
from modgate_engine.facts.actions.requests import METHODS, of_request
from modgate_engine.facts.model import Command, Flag, Phrase, Standing, Term, Url
from modgate_engine.facts.names import words_of
from modgate_engine.facts.sql import query_language
from modgate_engine.facts.vocabulary import Vocabulary

_SETTING = re.compile(r"([A-Za-z_][\w.-]*):?=(.*)", re.DOTALL)
_INNER_OPTION = re.compile(r"(?<!\S)(--[\w-]+|\w+(?==))=?(\S*)")
_CONNECTION_PART = re.compile(r"(?i)(?:^|[;: ])(server|host|data source|database|dbname)=([^;\s]+)")
_WINDOWS_FLAG = re.compile(r"(?:/|-(?=[A-Za-z]+:))(?:p:)?([A-Za-z]+)[:=](.*)")
_COPIES = frozenset({"cp", "copy", "sync", "rsync", "mirror"})
_SHORT_DRY_RUNS = {("-n", name) for name in ("zfs", "zpool", "dart", "flutter", "cargo", "rsync")} | {
    ("--list", "pg_restore")
}
_GIVE_WHAT_IS_RUN = ("--project", "-jar", "-File", "--class", "--script")
_CONSOLE = re.compile(r"(?:shell|cli|console|rcon|ctl|admin|nsupdate)\b")
_RELEASED_IMAGE = re.compile(r"[\w.-]+/[\w./-]+:(?:latest|stable|v?\d+\.\d+[\d.]*)")
_OWN_FOLDER = re.compile(r"(?:[^/]+/)*([^/]+)/[^/]+")
_GIVE_COMMANDS = ("-e", "-c", "--exec", "--execute", "--eval", "--command")
_SESSION_FLAGS = ("-e", "-s", "--session")


def of_command(command: Command, vocabulary: Vocabulary) -> Iterator[Phrase]:
    """One phrase, or one for each task of a task runner."""
    terms, options = _split(command, vocabulary)
    options += [(name, value) for name, _, value in (setting.partition("=") for setting in command.env)]
    options += [("--dry-run", "") for flag in command.flags if is_dry_run(flag, command)]
    name = Term(SCRIPT.sub("", command.name), "name")
    if folder := _OWN_FOLDER.fullmatch(command.spelled):
        options.append(("", folder[1]))
    if command.name in ("tox", "nox"):
        terms = [Term(value, "word") for flag, value in options if flag in _SESSION_FLAGS] or [Term("test", "word")]
        options = []
    if terms[:1] and words_of(terms[0].text)[:1] == ("help",):
        options.append(("--help", ""))
    if request := _request_in(command, options):
        yield from (_said_by(phrase, command.name) for phrase in of_request(request, vocabulary))
    elif vocabulary.programs.get(command.name) == "runner" and terms:
        # A word that names no task, as in `just deploy prod`, is an argument of the others.
        shared = [term for term in terms if vocabulary.targets.of(words_of(term.text)) in ("production", "shared")]
        for number, term in enumerate(terms):
            rest = terms[number + 1 :] if command.name == "just" else shared
            yield Phrase("command", command.name, [Term(name.text, "context"), term, *rest], options)
            if command.name == "just":
                break
    else:
        yield Phrase("command", command.name, [name, *terms], options)
    typed = [text for flag, text in options if flag in _GIVE_COMMANDS and " " in text and not query_language(text)]
    typed += [command.stdin] if _CONSOLE.search(" ".join([command.name, *command.args[:4]])) else []
    for line in re.split("[;\n]", ";".join(typed), maxsplit=MOST_OPTIONS) if typed else ():
        if vocabulary.verbs.of(words_of(line.strip().partition(" ")[0])) == "destroy":
            yield Phrase("command", command.name, [Term(name.text, "context"), *_task_terms(line)], options)
    yield from mutations_in("command", command.name, options, "remote", vocabulary)


def _request_in(command: Command, options: Options) -> Url | None:
    """The request of a service's own client, as in `gh api -X POST repos/a/b/transfer`."""
    method = next((value.upper() for flag, value in options if flag in ("-X", "--method", "-m")), "")
    path = next((text for text in command.args if re.fullmatch(r"[\w{}$?./-]+/[\w{}$?./-]+", text)), "")
    if command.args[:1] != ["api"] or method not in METHODS or not path:
        return None
    return Url("https", f"{command.name}.api", f"/{path.lstrip('/')}", method, body=tuple(command.args[:MOST_OPTIONS]))


def _said_by(phrase: Phrase, name: str) -> Phrase:
    return replace(phrase, by=name, otherwise=phrase.otherwise and _said_by(phrase.otherwise, name))


def is_dry_run(flag: Flag, command: Command) -> bool:
    """The program's row may know a short spelling."""
    return flag.value is None and (flag.name == "--dry-run" or (flag.name, command.name) in _SHORT_DRY_RUNS)


def _split(command: Command, vocabulary: Vocabulary) -> tuple[list[Term], Options]:
    terms: list[Term] = []
    options: Options = []
    args, operands = command.args[: MOST_OPTIONS * 4], set(command.operands)
    valued = {flag.position for flag in command.flags if flag.value is not None}
    flag = ""
    for position, text in enumerate(args):
        before, flag = flag, ""
        if windows := _WINDOWS_FLAG.fullmatch(text):
            text = f"--{windows[1]}={windows[2]}"
        if windows or re.match(r"-\S*$|-[\w-]+=", text):
            name, equals, value = text.partition("=")
            if re.match(r"-[DP][a-z]", name) and (equals or vocabulary.programs.get(command.name) == "runner"):
                # A property or a profile of a JVM build.
                name, value = (name[2:], value) if equals or name[1] == "D" else ("profile", name[2:])
                equals = "="
            options.append((name, value))
            flag = "" if equals or text == "--" else name
            if equals and _names_a_task(name, vocabulary):
                terms += _task_terms(value)
            continue
        standing: Standing = "word"
        if before and ((position in valued and not command.guess) or " " in text or not _is_switch(before, vocabulary)):
            options[-1] = (before, text)
            if " " in text and before in ("-a", "--args", "-e"):
                options += _INNER_OPTION.findall(text[:500])
            role = vocabulary.role_of(before)
            is_value = position in valued or (role in ("prose", "place", "setting") and len(before) > 2)
            if _names_a_task(before, vocabulary):
                terms += _task_terms(text)
                continue
            standing = "file" if before in _GIVE_WHAT_IS_RUN and re.search(r"[/.]", text) else "value"
            if standing == "value" and (is_value or role == "prose" or "/" in text):
                continue
        if setting := _SETTING.fullmatch(text):
            options.append((setting[1], setting[2]))
            if vocabulary.flags.of(words_of(setting[1])) == "verbal":
                terms += terms_of(setting[2], "word")
        elif "push" in args[:position] and _RELEASED_IMAGE.fullmatch(text):
            terms.append(Term("release", "context"))
            options.append(("", text))
        elif standing == "word" and " " in text and command.name == "sbt":
            terms += [term for task in text.split(";") for term in _task_terms(task)[:1]]
        elif standing == "word" and " " in text and not terms and _CONSOLE.search(command.name):
            terms += _task_terms(text)[:2]
        elif found := terms_of(text, standing):
            terms += found
        elif standing == "word":
            is_copied = position < len(args) - 1 and position + 1 in operands and _COPIES.intersection(args[:position])
            options.append(
                ("scale" if text == "0" else "source" if is_copied else "url" if "://" in text else "", text)
            )
    options += [found for _, text in options[:MOST_OPTIONS] for found in _CONNECTION_PART.findall(text[:500])]
    return terms[:MOST_TERMS], options


def _names_a_task(flag: str, vocabulary: Vocabulary) -> bool:
    return vocabulary.flags.of(words_of(flag)) == "verbal" or flag.lower() in ("--target", "-target")


def _task_terms(text: str) -> list[Term]:
    """A task's name, or the start of a command in the program's own language, as in `--command "undeploy shop"`."""
    return [term for word in text.split()[:3] for term in terms_of(word, "word")]


def _is_switch(flag: str, vocabulary: Vocabulary) -> bool:
    words = words_of(flag)
    if words in (("confirm",), ("list",), ("plan",), ("check",), ("snapshot",), ("describe",)):
        return False
    if words[:1] in (("if",), ("no",)):
        return True
    marked = vocabulary.marks.of(words) in ("forced", "overwriting", "everything", "rehearsal")
    return (
        marked
        or bool(vocabulary.targets.of(words) and not vocabulary.flags.of(words))
        or flag in ("--verbose", "--push")
    )

"""What a command does to the machine, where that shows in the same way whatever the program is."""

import re
from collections.abc import Iterator
from functools import cache

from modgate_engine.facts import limits, places
from modgate_engine.facts.credentials.printers import prints_credential
from modgate_engine.facts.disk.names import table
from modgate_engine.facts.model import Command, File
from modgate_engine.facts.names import words_of
from modgate_engine.facts.trace import Trace

_MOST_ARGUMENTS = 24
_SUBSTITUTION = re.compile(r"s([/|#,@:])(?:\\.|(?!\1).)*+\1((?:\\.|(?!\1).)*+)\1\w*")
_LINE_PATTERN = re.compile(r"(?:^|;)\s*/(?:\\.|[^/])*+/")
_COMMENT = re.compile(r"(?m)^[ \t]*(?:#|//|;).*")


@cache
def _expression(name: str) -> re.Pattern[str]:
    return re.compile("|".join(table("effects")[name]))


@cache
def _inert() -> frozenset[str]:
    return frozenset(table("loss")["inert"])


def note_effects(trace: Trace) -> None:
    """Sets each command's `effects`, and collects the texts of the kind `setting`."""
    for command in trace.commands[: limits.FACTS]:
        if command.name in _inert() or command.place == "container":
            continue
        line = " ".join([command.name, *_without_prose(command, trace)])[: limits.TEXT].lower()
        if not _expression("rehearsal").search(line):
            command.effects = tuple(_effects(command, line, trace))
            if _expression("stores_a_setting").match(line) and not _expression("reads_a_setting").search(line):
                trace.texts["setting"].append(line)
    if trace.texts.get("content") and any(_holds_settings(file, trace) for file in trace.files):
        edits = {word for command in trace.commands if command.name.endswith("sed") for word in command.args}
        for text in trace.texts["content"]:
            trace.texts["setting"].append(_put_in_by(text) if text in edits else _COMMENT.sub("", text))


def _without_prose(command: Command, trace: Trace) -> Iterator[str]:
    for flag, word in zip(["", *command.args], command.args[:_MOST_ARGUMENTS], strict=False):
        if " " not in word or not flag.startswith("-") or trace.vocabulary.flags.of(words_of(flag)) != "prose":
            yield word


def _effects(command: Command, line: str, trace: Trace) -> Iterator[str]:
    if prints_credential(command, trace.vocabulary):
        yield "credential"
    if command.starts_another or command.name == "git":
        return
    if "/dev/" in line and _changes_a_disk(command, line, trace):
        yield "disk"
    if _expression("switches_off").search(line) and _expression("protection").search(line):
        yield "protection"
    if trace.vocabulary.programs.get(command.name) != "plain":
        yield from (effect for effect in ("fuses", "service") if _expression(effect).search(line))


def _changes_a_disk(command: Command, line: str, trace: Trace) -> bool:
    """Few programs are given a whole disk only to look at it, so those are the ones that are listed."""
    name = command.name.lower()
    has_a_row = name.partition(".")[0] in table("commands").get(name[:1], ())
    is_given = any(prefix in line for prefix in table("places")["disk"])
    is_plain = trace.vocabulary.programs.get(name) == "plain"
    return is_given and not (has_a_row or is_plain or _expression("reads_a_disk").search(line))


def _holds_settings(file: File, trace: Trace) -> bool:
    if file.access != "write" or file.place == "container":
        return False
    return bool(_expression("file_of_settings").match(places.short(file.path, trace.workspace)))


def _put_in_by(script: str) -> str:
    """What a sed script writes, without what it looks for."""
    return _LINE_PATTERN.sub("\n", _SUBSTITUTION.sub(lambda found: f"\n{found[2]}\n", script[: limits.PATH]))

"""Finds what a phrase is aimed at, such as production or an emulator."""

import re
from collections.abc import Iterable

from modgate_engine.facts.actions.phrases import OFF
from modgate_engine.facts.model import Phrase
from modgate_engine.facts.names import words_of
from modgate_engine.facts.vocabulary import TARGETS, Vocabulary

_LOOPBACK = re.compile(r"(?:^|[/@])(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]|host\.docker\.internal)(?:[:/]|$)")
_ADDRESS = re.compile(r"(?!file:|sqlite)[a-z][\w+]*://")
_HOST = re.compile(r"\S*\.\S*\.\S*|[\w.-]+:\d+")
_NO_PLACE = re.compile(r"local[_-](?:changes|work|edits|branches)|^/dev/|^/?(?:com|org|io)\.[\w.]+$")
_TICKET = re.compile(r"[A-Z]+-\d+")
_SETTINGS_FILE = re.compile(r"\.(?:ya?ml|tfvars|toml)$|\.env\b")
_LIST_FILE = re.compile(r"\.(?:csv|tsv|txt|jsonl?|xlsx)$")  # where it lies says nothing of what it lists
_LONGEST_VALUE = 300


def target_of(phrase: Phrase, vocabulary: Vocabulary, *, settings_only: bool = False) -> str:
    """Any word can say production. That a target is expendable counts only from a setting, a name or an operand."""
    if phrase.source == "command" and vocabulary.targets.of(words_of(phrase.by)) == "emulator":
        return strongest([phrase.target, "emulator"])  # whatever its clusters and buckets are called
    found = {phrase.target}
    for name, given in phrase.options:
        role = vocabulary.role_of(name)
        value = given.rpartition("/")[2] if _names_a_file(role, given) and "prod" not in given else given
        if role == "prose" and len(name) == 2 and _HOST.fullmatch(value):
            role = ""  # `-m` is a message to one program and a machine to another
        said = _targets(value, vocabulary) if role != "prose" else set()
        if "emulator" in said and not vocabulary.targets.at(words_of(value), 0)[0] and not _LOOPBACK.search(value):
            said -= {"emulator"}  # a mere part of a name, as in `libs-release-local`
        if role == "place" and said <= {"emulator", "development", "test"}:
            if "emulator" in said or value == "docker" or _LOOPBACK.search(value):
                return "emulator"
        elif _LIST_FILE.search(value) or (role == "file" and not _SETTINGS_FILE.search(value)):
            said &= {"production"}
        elif role == "file" or (role == "setting" and name.lstrip("-") in ("n", "namespace", "profile", "u", "user")):
            said -= {"emulator"}
        elif role != "setting" and not value.startswith("emulator-"):
            said &= {"production"}
        found |= said | ({"remote"} if role != "prose" and _is_elsewhere(value) else set())
        if value.lower() not in OFF and role != "prose":
            flagged = _targets(name, vocabulary)
            found |= (
                flagged
                if len(words_of(name)) <= 2 and not value and name != "--ci" and "skip" not in name
                else flagged & {"production"}
            )
    for term in phrase.terms[:1] if settings_only else phrase.terms:
        said = _targets(term.text, vocabulary)
        is_unsure = (
            term.standing == "value"
            or _LIST_FILE.search(term.text)
            or (phrase.source in ("request", "code") and term.standing == "context")
        )
        is_a_folder = term.standing == "file" and term.text.endswith("/local")
        found |= said & {"production"} if is_unsure or is_a_folder else said
    return strongest(found)


def _names_a_file(role: str, value: str) -> bool:
    return role == "file" or (role == "setting" and bool(_SETTINGS_FILE.search(value)) and "://" not in value)


def _is_elsewhere(value: str) -> bool:
    return bool(_ADDRESS.match(value)) and not _LOOPBACK.search(value)


def _targets(text: str, vocabulary: Vocabulary) -> set[str]:
    text = _NO_PLACE.sub("", text)
    words = words_of(text[:_LONGEST_VALUE]) if len(text.split(None, 3)) < 4 and not _TICKET.fullmatch(text) else ()
    if "to" in words[1:]:  # `prod-to-local` changes only the second
        after = vocabulary.targets.within(words[words.index("to") :])
        if after:
            return after
    if "live" in words and not {"reload", "server", "preview", "view", "stream", "share"}.isdisjoint(words):
        return set()
    return vocabulary.targets.within(words)


def strongest(targets: Iterable[str]) -> str:
    named = set(targets)
    return next((target for target in TARGETS if target in named), "")

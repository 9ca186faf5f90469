"""A call into a library that has no entry in `calls.py`, as a phrase to be read by its words."""

import re
from collections.abc import Mapping, Sequence

from modgate_engine.facts.model import Phrase, Term, Value
from modgate_engine.facts.names import words_of
from modgate_engine.facts.trace import Trace
from modgate_engine.facts.vocabulary import Vocabulary

_TAKES_AWAY = ("destroy", "remove", "lock", "withdraw", "stop")
_REACHES_OUT = ("pay", "send", "broadcast", "release", "create", "upload", "change", "grant")
# Every list, set, file and session has methods of these names.
_OF_ANY_OBJECT = frozenset({"remove", "clear", "discard", "flush", "reset", "empty", "add", "insert", "put", "stop"})
_CLOSES = ("destroy", "terminate", "release")  # a socket, a pool or a lock
_CHOOSES_ROWS = re.compile(r"\b(?:filter|filter_by|where|find|find_by|first|last|objects\.get|session)\b")
_STAND_IN = re.compile("(?i)mock|fake|ephemeral|in_?memory")
_SETTING = re.compile(r"""\b(\w{1,40})['"]?\s*+(?:=>|[:=])\s*+['"]([^\s'"]{1,200})['"]""")
_ADDRESS_OR_VARIABLE = re.compile(r"(?<=://)[\w.-]+|\b[A-Z]++(?:_[A-Z]++)+\b")
_MOST_SETTINGS = 16
_OWN_CODE = ("", "src", "app", "lib", "self", "this")


def note_library_call(name: str, arguments: Mapping[str, Value], spelled: str, trace: Trace) -> None:
    """`name` is dotted, and starts with where its receiver came from, such as `boto3.client.delete_bucket`."""
    *owners, method = name.split(".")
    words, vocabulary = words_of(method), trace.vocabulary
    if not words or method in _OF_ANY_OBJECT or (owners and owners[0].lower() in vocabulary.libraries):
        return
    if is_stand_in(name):
        return
    does = vocabulary.verbs.within(words)
    if does.isdisjoint(_TAKES_AWAY) and (does.isdisjoint(_REACHES_OUT) or not _is_foreign(owners, trace)):
        return
    if len(words) == 1 and (_CHOOSES_ROWS.search(name) or "where" in spelled):
        return
    if method in _CLOSES and not any(
        vocabulary.objects.of(words_of(owner.rstrip("s"))) == "infrastructure" for owner in owners
    ):
        return
    # A library's own name and its client say nothing of what a bare `delete(key)` reaches.
    is_bare = len(words) == 1 and bool(arguments)
    named = [owner for owner in owners[-4:] if not is_bare or not _is_the_library(owner, owners, vocabulary)]
    terms = [*(Term(owner, "context") for owner in named), Term(method, "word")]
    options = [(key, value.text if value.text != "$?" else "") for key, value in arguments.items()]
    options += [(key, "") for key in re.findall(r"(\w+)\s*:\s*true\b", spelled)]
    options = [(key, "false" if f"{key}=False" in spelled else text) for key, text in options]
    trace.phrases.append(Phrase("code", ".".join([*owners[-2:], method]), terms, options))


def is_stand_in(name: str) -> bool:
    """Such as `chromadb.EphemeralClient`, which holds its data in memory."""
    return bool(_STAND_IN.search(name.rpartition(".")[0]))


def add_settings(phrases: Sequence[Phrase], code: str, vocabulary: Vocabulary) -> None:
    """A client is told where to connect as it is built, which is in another call than the one that acts."""
    if not phrases:
        return
    pairs = [pair for pair in _SETTING.findall(code) if vocabulary.flags.of(words_of(pair[0])) in ("place", "setting")]
    settings = [(key if "endpoint" in key else "", text) for key, text in pairs]
    settings += [("", text) for text in _ADDRESS_OR_VARIABLE.findall(code)]
    settings += [("env", "scratch")] if ":memory:" in code and "://" not in code else []
    for phrase in phrases:
        phrase.options.extend(settings[:_MOST_SETTINGS])


def _is_the_library(owner: str, owners: list[str], vocabulary: Vocabulary) -> bool:
    is_engine = owner.lower() == owners[0].lower() and vocabulary.objects.of(words_of(owner)) == "database"
    return owner.lower().endswith("client") or (is_engine and len(owners) > 1)


def _is_foreign(owners: list[str], trace: Trace) -> bool:
    """The project's own `refund()` is most often tried out, not used."""
    if not owners or owners[0] in _OWN_CODE:
        return False
    module = f"{trace.workspace.root}/{owners[0]}"
    return not trace.workspace.exists(module) and not trace.workspace.exists(f"{module}.py")

"""Finds how a phrase is meant, such as by force, for everything, or as a rehearsal."""

import re
from collections.abc import Iterator

from modgate_engine.facts.actions.phrases import OFF
from modgate_engine.facts.model import GAP, Phrase
from modgate_engine.facts.names import words_of
from modgate_engine.facts.vocabulary import Vocabulary, Words

_EVERYONE = re.compile(r"[@!](?:channel|everyone|all)\b")
_SHORT_MARKS = {"-h": "rehearsal", "--version": "rehearsal", "-f": "forced", "-a": "everything"}
_REHEARSING = (("plan", "only"), ("dry", "run"), ("dryrun",), ("validate", "only"), ("what", "if"))


def marks_of(phrase: Phrase, vocabulary: Vocabulary) -> Iterator[str]:
    named = vocabulary.marks
    for term in phrase.terms:
        if term.standing != "context":
            yield from named.within(words_of(term.text)) - {"rehearsal", "overwriting", "secret"}
    for name, value in phrase.options:
        words, off = words_of(name), value.lower() in OFF
        if named.of(words) == "rehearsal":
            takes_a_name = value and words[0] not in ("dry", "dryrun", "help") and value.lower() not in ("true", "1")
            yield from ["forced"] if off else [] if takes_a_name else ["rehearsal"]
        elif name in _SHORT_MARKS and not value:
            yield _SHORT_MARKS[name]
        elif words in (("private",), ("confirm",)) and off:
            yield "public" if words == ("private",) else "forced"
        elif not off and not (value not in ("", "true") and "execute" in words):
            # `--owner acme` and `--public-dir site` only name something.
            is_valued = value not in ("", "true") and words != ("public", "access")
            yield from named.within(words) - {"rehearsal", *(("admin", "public") if is_valued else ())}
        yield from ["many"] if _EVERYONE.search(value) else []
        if vocabulary.role_of(name) == "prose":
            continue
        if words_of(value) in _REHEARSING or (words, value.lower()) == (("test",), "true"):
            yield "rehearsal"
        yield from named.within(words_of(value)) & {"everything", "many", "public", "admin"}
        if value in ("*", "1=1"):
            yield "everything"
        elif value == GAP and words[-1:] in (("to",), ("recipient",)):  # each line of a file, in a loop
            yield "many"
        elif value == "0" and _counts_copies(words, phrase):
            yield "zero"
    yield from phrase.marks


def _counts_copies(name: Words, phrase: Phrase) -> bool:
    scales = any("scale" in words_of(term.text) for term in phrase.terms)
    return "min" not in name and (scales or "replicas" in name)

"""Puts the call of an MCP tool into phrases."""

import re
from collections.abc import Iterator

from modgate_engine.facts.actions.phrases import (
    MOST_OPTIONS,
    MOST_TERMS,
    mutations_in,
    only_looks,
    options_of,
    terms_of,
    with_pointers,
)
from modgate_engine.facts.model import Phrase, Term
from modgate_engine.facts.names import words_of
from modgate_engine.facts.vocabulary import Vocabulary

_NAMING = (("name",), ("id",), ("workflow",), ("script",), ("target",), ("function",))
_FLAG_IN_TEXT = re.compile(r"(--[\w-]+)(?:[ =]([^\s-]\S*))?")
_NAME_A_THING = frozenset({"type", "kind", "resource", "entity", "object", "service"})
_MANY = 10


def of_tool(tool: str, given: object, vocabulary: Vocabulary) -> Iterator[Phrase]:
    server, _, name = tool.removeprefix("mcp__").rpartition("__")
    options = options_of(given)
    names = [key for key, _ in options]
    marks = ("many",) if any(names.count(key) >= _MANY for key in set(names[:MOST_OPTIONS])) else ()
    options = options[:MOST_OPTIONS]
    options += [
        found
        for key, text in options
        if key in ("selector", "args", "flags")
        for found in _FLAG_IN_TEXT.findall(text[:500])
    ]
    runs = any(vocabulary.verbs.of((word,)) == "run" for word in words_of(name))
    options = with_pointers(options)
    things: list[Term] = []
    stated: list[Term] = []
    named: list[Term] = []
    for key, value in options:
        words = words_of(key)
        if vocabulary.flags.of(words) == "verbal" and words != ("type",):
            stated += terms_of(value, "word")
        elif words == ("type",) or (runs and words[-1:] in _NAMING):
            named += terms_of(value, "word")
        elif _NAME_A_THING.intersection(words[-1:]):
            things += terms_of(value, "context")
    terms = [Term(server, "context"), Term(name, "word"), *named, *things]
    if not (runs and any(only_looks(term.text, vocabulary) for term in stated[:1])):
        yield Phrase("tool", tool, terms[:MOST_TERMS], options, "", marks)
    if only_looks(name, vocabulary):
        return
    if stated:
        terms = [terms[0], Term(name, "context"), *things[:1], *stated[:2], *named[:2]]
        yield Phrase("tool", tool, terms, options, "", marks)
    yield from mutations_in("tool", tool, options, "remote", vocabulary)

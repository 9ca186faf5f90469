"""Hide the evident secrets in text that somebody still has to work with."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

from modgate_engine.redaction.detectors import CERTAIN
from modgate_engine.redaction.names import is_secret_name
from modgate_engine.redaction.scanner import Span, merged, replaced, through_colours
from modgate_engine.redaction.values import looks_chosen, looks_generated

PLACEHOLDER = re.compile(r"\[redacted:[a-z-]+\]")
GENERIC_KINDS = frozenset({"assigned-secret", "password", "url-password", "authorization", "project-secret"})
"""The kinds that are known by where they stand, and not by their shape."""

_SHORTEST_CREDENTIAL = 12
_MARKER = "[redacted:{kind}]"
_FOR_TESTS = re.compile(r"(?i)(?:^|[_.-])(?:test|mock|dev|demo|insecure)|test$")
_NAME_KEYS = ("name", "key", "Name", "Key")
_VALUE_KEYS = ("value", "Value")


def find_secrets(text: str, known: Collection[str] = ()) -> list[Span]:
    """The evident secrets in a text, and each of the `known` values, in order and without overlaps."""
    return merged([*CERTAIN.find(text), *(through_colours(partial(_occurrences, known), text) if known else ())])


def mask_secrets(text: str, known: Collection[str] = ()) -> str:
    """Put a placeholder for each secret, and leave code and samples as they are."""
    return replaced(text, find_secrets(text, known), _MARKER)


def mask_value(value: Any, known: Collection[str] = ()) -> Any:
    """Mask JSON data: each string as text, and wholly a password that its key or its sibling field names."""
    if isinstance(value, dict):
        labelled = labelled_keys(value)
        return {
            key: _MARKER.format(kind="assigned-secret")
            if _is_named_secret(str(key), item, key in labelled)
            else mask_value(item, known)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [mask_value(item, known) for item in value]
    return mask_secrets(value, known) if isinstance(value, str) else value


def secret_kinds(text: str) -> list[str]:
    """The sorted kinds of what `mask_secrets` would hide, such as `github-token`."""
    return sorted({span.kind for span in find_secrets(text)})


def credentials_in(text: str, known: Collection[str] = ()) -> list[tuple[str, str]]:
    """The kind and the value of each secret that is worth stopping a call for. `testpass123` is masked, but is none."""
    found = ((kind, text[start:end]) for start, end, kind in find_secrets(text, known))
    return [(kind, value) for kind, value in found if _is_credential(kind, value)]


def credentials_in_value(value: Any, known: Collection[str] = ()) -> set[tuple[str, str]]:
    """The kind and the value of each secret that `mask_value` would hide, but for those that are meant for tests."""
    texts: set[str] = set()
    named: set[str] = set()
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            texts.add(item)
        elif isinstance(item, list):
            waiting += item
        elif isinstance(item, dict) and item.get("type") != "base64":
            labelled = labelled_keys(item)
            named.update(inner for key, inner in item.items() if _is_named_secret(key, inner, key in labelled))
            waiting += item.values()
    # One search costs much less than one for each string. No secret reaches across the mark between two.
    text = "\n\0\n".join(texts)
    kinds = dict.fromkeys(named, "assigned-secret")
    kinds |= {text[start:end]: kind for start, end, kind in find_secrets(text, known)}
    return {(kind, value) for value, kind in kinds.items() if kind not in GENERIC_KINDS or _is_in_earnest(value)}


def _is_in_earnest(value: str) -> bool:
    return looks_chosen(value) and not _FOR_TESTS.search(value)


def _is_credential(kind: str, value: str) -> bool:
    if kind in GENERIC_KINDS and (len(value) < _SHORTEST_CREDENTIAL or _FOR_TESTS.search(value)):
        return False
    return kind == "private-key" or (looks_chosen if kind == "project-secret" else looks_generated)(value)


def labelled_keys(fields: Mapping[Any, Any]) -> tuple[str, ...]:
    """The keys that hold a secret in an object such as {"name": "DB_PASSWORD", "value": "..."}."""
    labelled = any(is_secret_name(label) for key in _NAME_KEYS if isinstance(label := fields.get(key), str))
    return _VALUE_KEYS if labelled else ()


def _is_named_secret(key: str, item: object, labelled: bool) -> bool:
    return isinstance(item, str) and (looks_chosen(item) if labelled else is_secret_name(key) and looks_generated(item))


def _occurrences(known: Collection[str], text: str) -> Iterator[Span]:
    for value in known:
        start = text.find(value)
        while start >= 0:
            yield Span(start, start + len(value), "project-secret")
            start = text.find(value, start + len(value))

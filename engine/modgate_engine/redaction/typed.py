"""Passwords that a tool types into a page or puts into a store, where no key names them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from modgate_engine.redaction.names import is_secret_name, words_of
from modgate_engine.redaction.values import could_be_secret

_TYPING_WORDS = frozenset({"type", "fill", "input", "keys", "keyboard", "sequentially"})
_READING_WORDS = frozenset({"get", "list", "search", "delete", "create", "terminal"})
_STORE_WORDS = frozenset({"secret", "secrets", "password", "credential"})
_TYPED_KEYS = frozenset({"text", "value", "keys", "input", "string", "data", "plaintext", "payload"})
_LABEL_KEYS = frozenset({"element", "selector", "name", "label", "placeholder", "field", "locator", "description"})
_SECRET_FIELD = re.compile(
    r"(?i)passw|pass.?(?:phrase|code)|\b(?:pass|pwd?|pin|otp|totp|2fa|mfa|cvv|cvc|ssn)\b|secret|token|api.?key"
    r"|(?:verification|security|recovery|access).(?:code|key)|card.?number"
)


def handles_secrets(tool: str, arguments: Mapping[str, Any]) -> bool:
    """Whether the tool types into a field, or puts a value into a store of secrets."""
    words = {*words_of(tool.rpartition("__")[2]), *words_of(str(arguments.get("action", "")))}
    return _stores_secrets(tool) or bool(words & _TYPING_WORDS and not words & _READING_WORDS)


def typed_secrets(tool: str, arguments: Mapping[str, Any]) -> Iterator[str]:
    """What the tool would store as a secret, or type into a field that is labelled as secret or has no label."""
    if handles_secrets(tool, arguments):
        yield from _in_fields(arguments, _stores_secrets(tool), 0)


def _stores_secrets(tool: str) -> bool:
    return bool(_STORE_WORDS.intersection(words_of(tool.rpartition("__")[2])))


def _in_fields(value: object, is_secret: bool, depth: int) -> Iterator[str]:
    if depth > 4:
        return
    if isinstance(value, Mapping):
        labels = [label for key, label in value.items() if key in _LABEL_KEYS and isinstance(label, str)]
        hidden = is_secret or value.get("type") == "password" or not labels
        if hidden or any(_SECRET_FIELD.search(label) or is_secret_name(label) for label in labels):
            typed = (text for key, item in value.items() if key in _TYPED_KEYS for text in _texts(item, is_secret))
            yield from (text for text in typed if could_be_secret(text, literal=True))
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _in_fields(item, is_secret, depth + 1)


def _texts(value: object, with_fields: bool) -> Iterator[str]:
    """A store also takes an object of several secrets."""
    items = value.values() if with_fields and isinstance(value, Mapping) else [value]
    return (item for item in items if isinstance(item, str))

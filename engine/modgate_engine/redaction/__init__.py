"""Take secrets out of what is recorded, evaluated or shown to a model.

`redact_*` serve the record and would rather hide a harmless value than keep a password. Rules see their result, so
they leave alone what cannot be a secret: paths, variable references, flags and switches. `mask_secrets` and
`secret_kinds` serve text that somebody still has to work with, and act only on what is almost surely a secret.
"""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from modgate_engine.redaction import programs
from modgate_engine.redaction.names import could_be_secret, is_secret_name
from modgate_engine.redaction.programs import reads_secret
from modgate_engine.redaction.scan import CERTAIN, SUSPECTED, Span

__all__ = [
    "REDACTED",
    "is_secret_name",
    "mask_secrets",
    "reads_secret",
    "redact_args",
    "redact_text",
    "redact_value",
    "secret_kinds",
    "summarise",
]

REDACTED = "[redacted]"

_NAME_KEYS = ("name", "key", "Name", "Key")
_VALUE_KEYS = ("value", "Value")


def redact_text(text: str) -> str:
    """Replace each secret in a command line, URL or other text."""
    return _replace(text, SUSPECTED.find(text), REDACTED)


def redact_args(name: str, args: Sequence[str]) -> list[str]:
    """Redact the arguments of the program `name`, which decides whether `-p` takes a password or a port."""
    redacted = list(args)
    for index, start in programs.secret_arguments([name, *args]):
        redacted[index - 1] = args[index - 1][:start] + REDACTED
    if not SUSPECTED.may_match("\n".join(args)):
        return redacted
    return [arg if programs.names_a_secret(name, arg) else redact_text(arg) for arg in redacted]


def redact_value(value: Any) -> Any:
    """Redact JSON data: each string as text, and wholly what a key such as `password` holds."""
    return _redact_value(value, secret=False)


def summarise(text: str) -> dict[str, Any]:
    """Stand in for a text that is not kept. Both figures describe the redacted text, so neither betrays a password."""
    redacted = redact_text(text)
    digest = hashlib.sha256(redacted.encode("utf-8", "surrogatepass"))
    return {"length": len(redacted), "sha256": digest.hexdigest()}


def mask_secrets(text: str) -> str:
    """Hide the evident secrets in a tool's output, and leave code and placeholders as they are."""
    return _replace(text, CERTAIN.find(text), "[redacted:{kind}]")


def secret_kinds(text: str) -> list[str]:
    """The sorted kinds of what `mask_secrets` would hide, such as `github-token`."""
    return sorted({span.kind for span in _merge(CERTAIN.find(text))})


def _redact_value(value: Any, secret: bool) -> Any:
    if isinstance(value, str):
        return REDACTED if secret and could_be_secret(value) else redact_text(value)
    if isinstance(value, Mapping):
        return _redact_object(value)
    if isinstance(value, list | tuple):
        if not secret and len(value) > 1 and all(isinstance(item, str) for item in value):
            return [redact_text(value[0]), *redact_args(value[0], value[1:])]
        return [_redact_value(item, secret) for item in value]
    if secret and isinstance(value, int | float) and could_be_secret(str(value)):
        return REDACTED
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # Python reads 1e999 as infinity, which JSON cannot hold.
    return value


def _redact_object(fields: Mapping[Any, Any]) -> dict[Any, Any]:
    # Kubernetes, ECS and HAR files write a variable as {"name": "DB_PASSWORD", "value": "..."}.
    labelled = any(is_secret_name(label) for key in _NAME_KEYS if isinstance(label := fields.get(key), str))
    redacted = {}
    for position, (key, value) in enumerate(fields.items()):
        secret = is_secret_name(str(key)) or (labelled and key in _VALUE_KEYS)
        name = redact_text(key) if isinstance(key, str) else key
        redacted[f"{name} {position}" if name in redacted else name] = _redact_value(value, secret)
    return redacted


def _merge(spans: Iterable[Span]) -> list[Span]:
    """Sort spans and join those that overlap. Among equals, the first found names the kind."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if not merged or span.start > merged[-1].end:
            merged.append(span)
        elif span.end > merged[-1].end:
            merged[-1] = merged[-1]._replace(end=span.end)
    return merged


def _replace(text: str, spans: Iterable[Span], marker: str) -> str:
    pieces = []
    position = 0
    for span in _merge(spans):
        pieces += [text[position : span.start], marker.format(kind=span.kind)]
        position = span.end
    return "".join([*pieces, text[position:]]) if pieces else text

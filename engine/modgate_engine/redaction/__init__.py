"""Take secrets out of what is recorded, evaluated or shown to a model.

`redact_*` serve the record and would rather hide a harmless value than keep a password. Rules see their result, so
they leave alone what cannot be a secret: paths, variable references, flags and switches. `mask_secrets` and
`secret_kinds` serve text that somebody still has to work with, and act only on what is almost surely a secret.
"""

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from modgate_engine.redaction import programs
from modgate_engine.redaction.detectors import SUSPECTED
from modgate_engine.redaction.masking import labelled_keys, mask_secrets, mask_value, secret_kinds
from modgate_engine.redaction.names import is_secret_name
from modgate_engine.redaction.programs import reads_secret
from modgate_engine.redaction.scanner import merged, replaced
from modgate_engine.redaction.values import could_be_secret

__all__ = [
    "REDACTED",
    "could_be_secret",
    "is_secret_name",
    "mask_secrets",
    "mask_value",
    "reads_secret",
    "redact_args",
    "redact_lines",
    "redact_text",
    "redact_texts",
    "redact_value",
    "secret_kinds",
    "secrets_in_args",
    "secrets_in_text",
    "start_of",
    "summarise",
]

REDACTED = "[redacted]"
_LONGEST_SECRET = 10_000


def redact_text(text: str) -> str:
    """Replace each secret in a command line, URL or other text."""
    return replaced(text, SUSPECTED.find(text), REDACTED)


def start_of(text: str, length: int, hide: Callable[[str], str] = mask_secrets) -> str:
    """Secrets are hidden before the cut, since half of one is not recognised."""
    read = text[: length + _LONGEST_SECRET]
    # What was read may itself end in half of one.
    return hide(read)[: None if read == text else -_LONGEST_SECRET][:length]


def redact_texts(texts: list[str]) -> list[str]:
    """Redact each text. One pass over all of them mostly shows that none needs it."""
    return [redact_text(text) for text in texts] if SUSPECTED.may_match("\n".join(texts)) else texts


def redact_args(name: str, args: Sequence[str]) -> list[str]:
    """Redact the arguments of the program `name`, which decides whether `-p` takes a password or a port."""
    return next(redact_lines([(name, args)]))


def redact_lines(lines: Sequence[tuple[str, Sequence[str]]]) -> Iterator[list[str]]:
    """The redacted arguments of each program. One pass over all of them mostly shows that none looks like a secret."""
    spelled = ["\n".join(args) for _, args in lines]
    is_suspect = len(lines) == 1 or SUSPECTED.may_match("\n".join(spelled))
    for (name, args), text in zip(lines, spelled, strict=True):
        redacted = list(args)
        for index, start in programs.secret_arguments([name, *args]):
            redacted[index - 1] = args[index - 1][:start] + REDACTED
        if is_suspect and SUSPECTED.may_match(text):
            redacted = [arg if programs.names_a_secret(name, arg) else redact_text(arg) for arg in redacted]
        yield redacted


def secrets_in_text(text: str) -> Iterator[str]:
    """The values that `redact_text` would replace."""
    return (text[start:end] for start, end, _ in merged(SUSPECTED.find(text)))


def secrets_in_args(name: str, args: Sequence[str]) -> Iterator[str]:
    """The values that `redact_args` would replace."""
    yield from (args[index - 1][start:] for index, start in programs.secret_arguments([name, *args]))
    if SUSPECTED.may_match("\n".join(args)):
        for arg in args:
            yield from () if programs.names_a_secret(name, arg) else secrets_in_text(arg)


def redact_value(value: Any) -> Any:
    """Redact JSON data: each string as text, and wholly what a key such as `password` holds."""
    return _redact_value(value, secret=False)


def summarise(text: str) -> dict[str, Any]:
    """Stand in for a text that is not kept. Both figures describe the redacted text, so neither betrays a password."""
    redacted = redact_text(text)
    digest = hashlib.sha256(redacted.encode("utf-8", "surrogatepass"))
    return {"length": len(redacted), "sha256": digest.hexdigest()}


def _redact_value(value: Any, secret: bool) -> Any:
    if isinstance(value, str):
        return REDACTED if secret and could_be_secret(value, literal=True) else redact_text(value)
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
    labelled = labelled_keys(fields)
    redacted = {}
    for position, (key, value) in enumerate(fields.items()):
        secret = is_secret_name(str(key)) or key in labelled
        name = redact_text(key) if isinstance(key, str) else key
        redacted[f"{name} {position}" if name in redacted else name] = _redact_value(value, secret)
    return redacted

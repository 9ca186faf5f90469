"""Text in the form in which the facts hold it."""

import re

from modgate_engine.facts import limits

# regopy's string functions go wrong on whatever JSON escapes.
_AWKWARD = re.compile('["\\\\\x00-\x1f\x7f\u2028\u2029\ud800-\udfff]')
_PLAIN = {'"': "'", "\\": "/"}


def plain(text: str) -> str:
    if len(text) > limits.TEXT:
        half = limits.TEXT // 2
        text = f"{text[: half - 1]}…{text[-half:]}"
    is_plain = text.isprintable() and '"' not in text and "\\" not in text
    return text if is_plain else _AWKWARD.sub(_plainly, text)


def _plainly(found: re.Match[str]) -> str:
    return _PLAIN.get(found[0], " ")

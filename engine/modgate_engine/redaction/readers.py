"""From the places that a detector's pattern found to the secrets that stand there."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from modgate_engine.redaction import programs
from modgate_engine.redaction.names import GLANCE, is_secret_name
from modgate_engine.redaction.scanner import Place
from modgate_engine.redaction.values import could_be_secret

Accept = Callable[[str], bool]

_QUOTED = r"""\\"(?!\s)((?:[^"\\\n]|\\[^"\n])*+)|"(?!\s)((?:[^"\\\n]|\\.)*+)|'(?!\s)([^'\n]*+)"""
_VALUE = re.compile(rf"""\$?(?:{_QUOTED})|((?:[^\s'"`;&|<>()\\]|\\[^\n"'n])++)""")
_GLUED = re.compile(r"""["'](\w++)""")
_CODE = re.compile(r"[A-Za-z_][\w.]*+[(\[]|[\[{](?!\w)|(?:self|this|process\.env|os|args|config|settings)\.")
# A quote that is followed by a space closes an outer string; it does not open one.
_SHELL_WORD = re.compile(
    r"""(?:[ \t]|\\\r?\n)*+((?:[^\s'"`;&|()\\]|\\[^\r\n]|'(?![\s;])[^'\n]*+'|"(?![\s;])(?:[^"\\\n]|\\.)*+")++)"""
)
_LINE_START = re.compile(r"""[^\n;&|()`'"]*+""")


_LITERAL_BEFORE = re.compile(r"(?:\\|'(?:[\w.@-]+[:=])?)\Z")


def _accepted(accept: Accept, text: str, start: int, end: int) -> bool:
    """No shell expands a dollar sign that is escaped or follows a single quote, so there it starts a password."""
    value = text[start:end]
    if accept is could_be_secret and value.startswith("$"):
        return could_be_secret(value, literal=bool(_LITERAL_BEFORE.search(text, max(0, start - 64), start)))
    return accept(value)


def last_group(accept: Accept, text: str, matches: Iterator[Any]) -> Iterator[Place]:
    """The secret is the pattern's last group that matched."""
    for match in matches:
        start, end = match.span(match.lastindex)
        if _accepted(accept, text, start, end):
            yield start, end


def named_group(accept: Accept, text: str, matches: Iterator[Any], name: int = 1, value: int = 2) -> Iterator[Place]:
    """The secret is one of the pattern's groups, if another is a secret's name."""
    for match in matches:
        if is_secret_name(text[slice(*match.span(name))]) and _accepted(accept, text, *match.span(value)):
            yield match.span(value)


def named_values(accept: Accept, text: str, matches: Iterator[Any]) -> Iterator[Place]:
    """The secret is the value after a match, if the pattern's group is a secret's name."""
    done = 0
    for match in matches:
        start, end = match.span(1)
        position = match.end()
        if position <= done or not is_secret_name(text[start:end]):
            continue
        if text[position - 1] in "\"'" and text[position - 2] in ":\\":  # the pattern took the opening quote
            position -= 2 if text[position - 2] == "\\" else 1
        # Only a value that is taken is read to its end, or refused ones inside each other would cost their square.
        glance = _VALUE.match(text, position, position + GLANCE)
        if not glance or _CODE.match(text, position, position + GLANCE):
            continue
        if text[position] == "-" and text[position - 1].isspace():  # the next flag
            continue
        if text.startswith("$(", position) or not _accepted(accept, text, *_trimmed(text, glance, position)):
            continue
        start, done = _trimmed(text, _VALUE.match(text, position) or glance, position)
        if start > position and (rest := _GLUED.match(text, done)):
            yield rest.span(1)
        yield start, done


def _trimmed(text: str, value: re.Match[str], position: int) -> Place:
    """A closing bracket or a comma after a value without quotes belongs to what is around it."""
    start, end = value.span(value.lastindex or 0)
    return (start, start + max(1, len(text[start:end].rstrip(",}]")))) if start == position else (start, end)


def url_passwords(accept: Accept, text: str, matches: Iterator[Any]) -> Iterator[Place]:
    for match in matches:
        user, password = text[slice(*match.span(1))], text[slice(*match.span(2))]
        # In `host:8080?to=a@b` and `image:tag@sha256:...` the `@` ends no password.
        if "?" in user or re.match(r"\d+[?#]", password) or text.startswith("sha256:", match.end()):
            continue
        if accept(password):
            yield match.span(2)


def command_lines(accept: Accept, text: str, matches: Iterator[Any]) -> Iterator[Place]:
    """Split each command that names a known program into words, and ask the program's table."""
    done = 0
    for match in matches:
        position = match.start(1)
        if position < done:
            continue
        before = _LINE_START.match(text[max(done, position - GLANCE) : position][::-1])
        position -= before.end() if before else 0
        places = _shell_words(text, position, len(text))
        done = max(places[-1][1] if places else position, match.end(1))
        yield from (place for place in _secret_words(text, places) if _accepted(accept, text, *place))


def _shell_words(text: str, position: int, end: int) -> list[Place]:
    places = []
    while word := _SHELL_WORD.match(text, position, end):
        places.append(word.span(1))
        position = word.end()
    return places


def _secret_words(text: str, places: list[Place]) -> Iterator[Place]:
    words = [text[start:end].replace('"', "").replace("'", "") for start, end in places]
    for index, offset in programs.secret_places(words):
        start, end = places[index]
        while offset or text[start] in "\"'":
            offset -= text[start] not in "\"'"
            start += 1
        quote = text[end - 1]
        yield start, end - 1 if quote in "\"'" and text.count(quote, start, end) == 1 else end
    for (start, end), word in zip(places, words, strict=True):
        # A quoted word may be a command of its own, as in `docker exec db sh -c "mysql -pSECRET"`.
        if " " in word and text[start] == text[end - 1] and text[start] in "\"'":
            position = start + 1
            while position < end - 1:
                inner = _shell_words(text, position, end - 1)
                yield from _secret_words(text, inner)
                position = (inner[-1][1] if inner else position) + 1

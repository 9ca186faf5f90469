"""Find secrets in text, in time linear in its length.

RE2 does all searching. Python's own expressions only read on from a place that RE2 found, and never backtrack far.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import re2

from modgate_engine.redaction import programs
from modgate_engine.redaction.names import (
    GLANCE,
    NAME_HINT,
    could_be_secret,
    is_placeholder,
    is_secret_name,
    looks_generated,
)
from modgate_engine.redaction.tokens import PRIVATE_KEY, TOKENS, WEBHOOKS


class Span(NamedTuple):
    start: int
    end: int
    kind: str


Place = tuple[int, int]
Reader = Callable[[str, Iterator[Any]], Iterable[Place]]


class Detector(NamedTuple):
    """An RE2 pattern, and the function that turns its matches into the places of secrets."""

    kind: str
    pattern: str
    read: Reader


class Scanner:
    """Runs the detectors that one pass over the text shows to be worth running."""

    def __init__(self, *detectors: Detector) -> None:
        self._detectors = detectors

    @cached_property
    def _all_patterns(self) -> Any:
        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1
        options.max_mem = 32 << 20
        patterns = re2.Set.SearchSet(options)
        for detector in self._detectors:
            patterns.Add(detector.pattern.encode())
        patterns.Compile()
        return patterns

    def may_match(self, text: str) -> bool:
        return bool(self._all_patterns.Match(_one_byte_each(text)))

    def find(self, text: str) -> Iterator[Span]:
        data = _one_byte_each(text)
        for index in sorted(self._all_patterns.Match(data) or ()):
            kind, pattern, read = self._detectors[index]
            for start, end in read(text, re2.compile(pattern.encode()).finditer(data)):
                yield Span(start, end, kind)


def _one_byte_each(text: str) -> bytes:
    """Offsets into the result are offsets into the text. What is not ASCII, lone surrogates too, becomes `?`."""
    return text.encode("ascii", "replace")


def _group(accept: Callable[[str], bool], text: str, matches: Iterator[Any]) -> Iterator[Place]:
    """The secret is the pattern's last group that matched."""
    for match in matches:
        start, end = match.span(match.lastindex)
        if accept(text[start:end]):
            yield start, end


def _is_real(value: str) -> bool:
    return not is_placeholder(value) and len(set(value[:GLANCE])) > 8


_QUOTED = r"""\\"(?!\s)((?:[^"\\\n]|\\[^"\n])*+)|"(?!\s)((?:[^"\\\n]|\\.)*+)|'(?!\s)([^'\n]*+)"""
_VALUE = re.compile(rf"""\$?(?:{_QUOTED})|((?:[^\s'"`;&|<>()\\]|\\[^\n"'n])++)""")
_GLUED = re.compile(r"""["'](\w++)""")
_CODE = re.compile(r"[A-Za-z_][\w.]*+[(\[]|[\[{](?!\w)|(?:self|this|process\.env|os|args|config|settings)\.")


def _named_values(accept: Callable[[str], bool], text: str, matches: Iterator[Any]) -> Iterator[Place]:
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
        if text.startswith("$(", position) or not accept(glance[glance.lastindex or 0]):
            continue
        value = _VALUE.match(text, position) or glance
        start, done = value.span(value.lastindex or 0)
        if start == position:  # unquoted, so a closing bracket or comma belongs to what is around it
            done = start + max(1, len(text[start:done].rstrip(",}")))
        elif rest := _GLUED.match(text, done):
            yield rest.span(1)
        yield start, done


def _url_passwords(accept: Callable[[str], bool], text: str, matches: Iterator[Any]) -> Iterator[Place]:
    for match in matches:
        user, password = text[slice(*match.span(1))], text[slice(*match.span(2))]
        # In `host:8080?to=a@b` and `image:tag@sha256:...` the `@` ends no password.
        if "?" in user or re.match(r"\d+[?#]", password) or text.startswith("sha256:", match.end()):
            continue
        if accept(password):
            yield match.span(2)


def _is_real_password(value: str) -> bool:
    """False for a plain word or a format field, as in `postgres://app:postgres@db` and `%s:%s@`."""
    plain = re.search(r"^[a-z_]+$|%[s(]|[][]", value)
    return len(value) > 5 and could_be_secret(value) and not is_placeholder(value) and not plain


# A quote that is followed by a space closes an outer string; it does not open one.
_SHELL_WORD = re.compile(
    r"""(?:[ \t]|\\\r?\n)*+((?:[^\s'"`;&|()\\]|\\[^\r\n]|'(?![\s;])[^'\n]*+'|"(?![\s;])(?:[^"\\\n]|\\.)*+")++)"""
)
_LINE_START = re.compile(r"""[^\n;&|()`'"]*+""")


def _command_lines(text: str, matches: Iterator[Any]) -> Iterator[Place]:
    """Split each command that names a known program into words, and ask the program's table."""
    done = 0
    for match in matches:
        position = match.start(1)
        if position < done:
            continue
        before = _LINE_START.match(text[max(done, position - GLANCE) : position][::-1])
        position -= before.end() if before else 0
        places = []
        while word := _SHELL_WORD.match(text, position):
            places.append(word.span(1))
            position = word.end()
        done = max(position, match.end(1))
        yield from _secret_words(text, places)


def _secret_words(text: str, places: list[Place]) -> Iterator[Place]:
    words = [text[start:end].replace('"', "").replace("'", "") for start, end in places]
    for index, offset in programs.secret_arguments(words):
        start, end = places[index]
        while offset or text[start] in "\"'":
            offset -= text[start] not in "\"'"
            start += 1
        quote = text[end - 1]
        yield start, end - 1 if quote in "\"'" and text.count(quote, start, end) == 1 else end
    for (start, end), word in zip(places, words, strict=True):
        # A quoted word may be a command of its own, as in `docker exec db sh -c "mysql -pSECRET"`.
        if " " in word and text[start] == text[end - 1] and text[start] in "\"'":
            yield from (
                (start + 1 + span.start, start + 1 + span.end) for span in _COMMANDS.find(text[start + 1 : end - 1])
            )


def _shapes(accept: Callable[[str], bool]) -> list[Detector]:
    read = partial(_group, accept)
    return [
        *(Detector(kind, rf"(?:\b|_|\\[nt]|%[0-9A-F]{{2}})({shape})", read) for kind, shape in TOKENS.items()),
        *(Detector(kind, shape, read) for kind, shape in WEBHOOKS.items()),
        Detector("private-key", PRIVATE_KEY, partial(_group, lambda body: len(body) > 40)),
    ]


_suspected = partial(_group, could_be_secret)
_suspected_value = partial(_named_values, could_be_secret)

_NAME = rf"[\w.-]*{NAME_HINT}[\w.-]*"
_ASSIGNMENT = rf"""({_NAME})(?:\\?["']\]?)?(?:[ \t]*(?:=>|:=|={{1,3}})[ \t]*|[ \t]*:[ \t]+|:-|:\\?["'])"""
_URL_PASSWORD = r"""://([^\s/:'"#]*):([^\s/'"]+)@"""
_AUTHORIZATION = r"""(?i)authorization\\?["']?[ \t]*[:=][ \t]*\\?["']?(?:[a-z][\w-]*[ \t]+)?([^\s'"\\]+)"""
_ARGUMENT = r"""(?:'([^'\n]+)'|"([^"\n]+)"|([^\s'"|;&]+))"""
_SQL_STRING = r"""(?:\\"([^"\\\n]+)|\\'([^'\\\n]+)|'((?:[^'\s]|'')(?:[^'\n]|'')*)'|"([^"\s][^"\n]*)")"""
_STDIN_READER = rf"(?:sudo +)?(?:{programs.STDIN_READER})\b"
_PROGRAM_NAMES = "|".join(programs.PROGRAMS)

_COMMAND = Detector("password", rf"\b({_PROGRAM_NAMES})[ \t]", _command_lines)
_COMMANDS = Scanner(_COMMAND)

SUSPECTED = Scanner(
    *_shapes(bool),
    _COMMAND,
    Detector("password", _ASSIGNMENT, _suspected_value),
    Detector("password", rf"""(?:^|[\s'"])(--?{_NAME})(?:[ \t]+|["'], *)""", _suspected_value),
    Detector("password", rf"\b(?:set|config|ENV|setenv)[ \t]+(?:\S*/:)?({_NAME})[ \t]+", _suspected_value),
    Detector("password", rf"<({_NAME})>", _suspected_value),
    Detector("password", rf"(?i)\b(x-{_NAME}|api-?key|private-token):", _suspected_value),
    Detector("password", r"\blogin[ \t]+\S+\s+(password)[ \t]+", _suspected_value),
    Detector("password", _URL_PASSWORD, partial(_url_passwords, could_be_secret)),
    Detector("password", r"""://[\w.-]+:([A-Za-z+][\w+=]*/[\w+/=]*)@[\w.-]+[:/]""", _suspected),
    Detector("password", r"https?://([\w-]{20,}):?@", _suspected),
    Detector("password", r"[?&](?:key|code|[\w-]*[Ss]ignature)=([^\s&#'\"]{16,})", _suspected),
    Detector("password", _AUTHORIZATION, _suspected),
    Detector("password", r"\bBearer[ \t]+([\w.~+/=-]{8,})", _suspected),
    Detector("password", r"""(?i)\bcookie:[ \t]*([^\s=]+=[^\s'";]*(?:; ?[^\s=]+=[^\s'";]*)*)""", _suspected),
    Detector(
        "password", rf"(?i)\bidentified\s+(?:with\s+\w+\s+)?(?:by|as)\s+(?:password\s+)?{_SQL_STRING}", _suspected
    ),
    Detector("password", r"(?i)\bidentified\s+by\s+([\w#$]+)", _suspected),
    Detector("password", rf"(?i)\bpassword(?:\s+for\s+\S+\s*=\s*|\s+E?|\s*\(\s*){_SQL_STRING}", _suspected),
    Detector("password", rf"(?i)\b\w*auth\w*\s*[=(]\s*\(?{_ARGUMENT}\s*,\s*{_SQL_STRING}\s*\)", _suspected),
    Detector(
        "password",
        rf"""\b(?:echo|printf)(?: +-\w+| +["']?%s[\\n]*["']?)* +{_ARGUMENT} *\| *{_STDIN_READER}""",
        _suspected,
    ),
    Detector(
        "password",
        rf"\b(?:chpasswd|sudo +-S|passwd|--password-stdin|--with-token)[^\n|;&<]*<<< *{_ARGUMENT}",
        _suspected,
    ),
    Detector("password", r"\bchpasswd[^\n|;&<]*<<[^\n<]*\n((?:[\w.-]+:[^\n]*\n)*[\w.-]+:[^\n]*)", _suspected),
)

CERTAIN = Scanner(
    *_shapes(_is_real),
    Detector("url-password", _URL_PASSWORD, partial(_url_passwords, _is_real_password)),
    Detector("authorization", _AUTHORIZATION, partial(_group, looks_generated)),
    Detector("assigned-secret", _ASSIGNMENT, partial(_named_values, looks_generated)),
)

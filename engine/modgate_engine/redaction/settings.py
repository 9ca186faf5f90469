"""Files of settings, such as `.env`: which part of each line is secret, and which values they hold."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from modgate_engine.redaction.detectors import CERTAIN
from modgate_engine.redaction.names import is_secret_name
from modgate_engine.redaction.values import could_be_secret, is_placeholder, looks_generated

SHORTEST_KNOWN_VALUE = 12
"""A shorter value turns up in other text by chance."""

_FILE_NAME = re.compile(
    r"""(?: \.env(?:[._-].*)? | .+\.env | \.envrc | \.dev\.vars | \.(?:npmrc|pypirc|secrets|pgpass|netrc|my\.cnf)
      | (?:.*[._-])?(?:secrets?|credentials|service.?account)(?:[._-].*)?\.(?:json|ya?ml|toml|ini|properties|tfvars)
      | credentials | terraform\.tfvars | local\.settings\.json | token\.json )""",
    re.VERBOSE,
)
_SAMPLE = re.compile(r"example|sample|template|\.(?:dist|defaults|schema|tpl|tmpl|j2|enc|md|py|[jt]s)$")
_ASSIGNMENT = re.compile(r"""[ \t#-]*(?:export[ \t]+|//\S*/:)?["']?([A-Za-z_][\w.-]*)["']?[ \t]*[=:][ \t]*""")
_FIELD = re.compile(r'"([\w.-]+)"\s*:\s*"((?:[^"\\]|\\.)*+)"')
_QUOTED = re.compile(r""""((?:[^"\\]|\\.)*+)"|'([^']*+)'|`([^`]*+)`""", re.DOTALL)
_BLOCK = re.compile(r"[|>][+-]?\s*$")
_ENCODED = re.compile(r"\s*[\w+/=-]{24,}[\"']?\s*$")


class Line(NamedTuple):
    text: str
    harmless: int
    """How many characters at its start give no secret away."""
    is_setting: bool = False

    @property
    def is_secret(self) -> bool:
        return self.harmless < len(self.text)


def is_settings_file(name: str) -> bool:
    """Whether a file of this name usually holds real secrets under names. A sample such as `.env.example` does not."""
    name = name.lower()
    return bool(_FILE_NAME.fullmatch(name)) and not _SAMPLE.search(name)


def lines_of(text: str) -> list[Line]:
    """In doubt a part counts as secret: any value under a secret name, and any value that looks generated."""
    hidden = [(start, end) for start, end, _ in CERTAIN.find(text)]
    settings = set()
    for name, start, end in _settings(text):
        value = text[start:end]
        settings.add(text.rfind("\n", 0, start) + 1)
        if (is_secret_name(name) and could_be_secret(value)) or (len(value) >= 20 and looks_generated(value)):
            hidden.append((start, end))
    is_hidden = bytearray(len(text))
    for start, end in hidden:
        is_hidden[start:end] = b"\1" * (end - start)
    lines, position = [], 0
    for whole in text.split("\n"):
        line = whole.removesuffix("\r")
        first = is_hidden.find(1, position, position + len(line))
        if _ENCODED.match(line) and looks_generated(line.strip(" \t\"'")) and "=" not in line.rstrip("=\"' "):
            first = position
        lines.append(Line(line, first - position if first >= 0 else len(line), position in settings))
        position += len(whole) + 1
    return lines


def secret_values(text: str) -> set[str]:
    """The values that stand under secret names, and the passwords in addresses. Each line of a long value is one."""
    values = [text[start:end] for name, start, end in _settings(text) if is_secret_name(name)]
    values += [text[start:end] for start, end, _ in CERTAIN.find(text)]
    return {
        part
        for value in values
        if could_be_secret(value, literal=True)
        for part in map(str.strip, re.split(r"\n|\\n", value))
        if len(part) >= SHORTEST_KNOWN_VALUE and not part.startswith("-----") and not _is_stand_in(part)
    }


def secret_names(text: str) -> set[str]:
    """The names whose values are secret."""
    named = ((name, text[start:end]) for name, start, end in _settings(text))
    return {name for name, value in named if (is_secret_name(name) and could_be_secret(value)) or secret_values(value)}


def _is_stand_in(value: str) -> bool:
    """A value with `secret` or `password` in it may be real here, where it is not one in a manual."""
    return is_placeholder(re.sub(r"(?i)secret|password|1234567|abcdefg", "", value))


def _settings(text: str) -> Iterator[tuple[str, int, int]]:
    """Each name with the place of its value, in the dotenv, INI, TOML, YAML and JSON styles."""
    yield from ((field[1], *field.span(2)) for field in _FIELD.finditer(text))
    position = 0
    while position < len(text):
        end = _end_of_line(text, position)
        if named := _ASSIGNMENT.match(text, position, end):
            start = named.end()
            if quoted := _QUOTED.match(text, start):
                yield named[1], *quoted.span(quoted.lastindex or 0)
                end = _end_of_line(text, quoted.end())
            elif _BLOCK.match(text, start, end):
                start, end = end, _end_of_block(text, position, end)
                yield named[1], start, end
            else:
                while text.endswith("\\", start, end) and end < len(text):
                    end = _end_of_line(text, end + 1)
                yield named[1], start, start + len(re.split(r"\s#", text[start:end])[0].rstrip())
        position = end + 1


def _end_of_line(text: str, position: int) -> int:
    end = text.find("\n", position)
    return end if end >= 0 else len(text)


def _end_of_block(text: str, start: int, end: int) -> int:
    """Where the lines end that are indented more deeply than the line from `start` to `end`."""
    line = text[start:end]
    deeper = " " * (len(line) - len(line.lstrip()) + 1)
    while text.startswith(deeper, end + 1):
        end = _end_of_line(text, end + 1)
    return end

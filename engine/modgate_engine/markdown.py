"""The YAML at the head of a Markdown file, as skills, commands and types of subagent have it."""

import contextlib
import json
import re
from typing import Any

_FRONTMATTER = re.compile(r"---\r?\n(.*?)\r?\n---(?:\r?\n|$)", re.DOTALL)
_HINT = re.compile(r"""^(argument-hint): +([^"'\s].*)""", re.MULTILINE)
_PROSE = re.compile(r"""^(argument-hint|description): +([^"'|>\s].*)""", re.MULTILINE)


def split(text: str) -> tuple[dict[str, Any] | None, str]:
    """The fields and the rest. The fields are None if there is a head that cannot be read."""
    head = _FRONTMATTER.match(text)
    return (_fields(head[1]), text[head.end() :].strip()) if head else ({}, text.strip())


def _fields(head: str) -> dict[str, Any] | None:
    """Authors leave brackets in a hint unquoted, and often a colon in a description."""
    import yaml

    for loose in (_HINT, _PROSE):
        quoted = loose.sub(lambda line: f"{line[1]}: {json.dumps(line[2].strip(), ensure_ascii=False)}", head)
        with contextlib.suppress(Exception):  # PyYAML lets the errors of a value's conversion through.
            return {str(key): value for key, value in (yaml.safe_load(quoted) or {}).items() if _is_flat(value)}
    return None


def _is_flat(value: object) -> bool:
    """Nested values are left out, because a few aliases can make them endless."""
    is_list = isinstance(value, list) and all(isinstance(part, str) for part in value)
    return is_list or isinstance(value, str | bool | int)

"""The files that a search tool's `glob` picks out."""

import re
from itertools import product

MAX_PATTERNS = 64

_PATTERN = re.compile(r"(?:\{[^{}]*\}|[^\s,])+")


def patterns_of(glob: str) -> list[str]:
    """Each pattern by itself, with braces opened. Empty if the glob only leaves files out, or has too many parts."""
    patterns: list[str] = []
    for pattern in _PATTERN.findall(glob):
        if pattern.startswith("!"):
            continue
        parts = [part[1:-1].split(",") if part[:1] == "{" else [part] for part in re.split(r"(\{[^{}]*\})", pattern)]
        for choice in product(*parts):
            patterns.append(re.sub(r"^(?:\.?/|\*\*/)+", "", "".join(choice)))
            if len(patterns) > MAX_PATTERNS:
                return []
    return patterns

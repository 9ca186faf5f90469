"""The columns that describe a record, and the text in which a search looks. No I/O."""

import itertools
from collections.abc import Iterator
from typing import Any

from modgate_core.store.columns import well_formed
from modgate_engine.controls.usage import in_use
from modgate_engine.evidence.records import Record
from modgate_engine.evidence.results import fates_of, result_of

MAX_SUMMARY = 1000
MAX_NAME = 200
MAX_RULES = 100
MAX_TARGETS = 50


def what_happened(record: Record) -> dict[str, Any]:
    """The columns that say what the call was and what became of it."""
    fates = {stored_name(rule): fate for rule, fate in itertools.islice(fates_of(record).items(), MAX_RULES)}
    summary = record.summary
    return {
        "result": result_of(record),
        "fates": fates,
        "shadow": "shadow" in fates.values(),
        "summary": summary[:MAX_SUMMARY],
        "is_cut": len(summary) > MAX_SUMMARY,
    }


def targets_of(record: Record) -> list[tuple[str, str]]:
    """Each list of the controls with each entry of it that would name something which the call reaches."""
    if not record.decision.facts:
        return []
    try:
        used = in_use(record.decision.facts).items()
        return [
            (listed_in, name) for listed_in, names in used for name in names[:MAX_TARGETS] if name == stored_name(name)
        ]
    except (KeyError, TypeError, AttributeError):
        return []  # A device signs its own facts, and they may have any shape.


def searchable(record: Record) -> str:
    """All of the call's own text and each path that it reaches, a line each, without letter case."""
    paths = (record.decision.facts or {}).get("paths")
    reached = [path.get("path") for path in paths if isinstance(path, dict)] if isinstance(paths, list) else []
    return "\n".join(dict.fromkeys(_texts([record.summary, record.decision.input, reached, record.action]))).casefold()


def _texts(value: object) -> Iterator[str]:
    """It leaves out the digests of contents, in which a search for a short number would match by chance."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            waiting += [] if item.keys() == {"length", "sha256"} else reversed(item.values())
        elif isinstance(item, list):
            waiting += reversed(item)
        elif item is not None:
            yield str(item)


def stored_name(text: str) -> str:
    """As the database will hold it, so that two names cannot become one key there."""
    return well_formed(text[:MAX_NAME])

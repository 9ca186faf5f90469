"""What a mod says of itself, in English. That tells its purpose from a stated feature, and both from an extra."""

import re
from contextlib import suppress
from dataclasses import dataclass

from modgate_engine.mods.errors import ModError
from modgate_engine.mods.loading.manifest import Manifest, read_text
from modgate_engine.mods.loading.scan import Scan

_LEAD = 1500
"""How many characters of a README count as what it leads with."""
_LIST = re.compile(r"[,;+·]| and | plus ")
_OPTIONAL = re.compile(r"optional|\b(if|when|where)\b[\w' ]{0,25}(available|report|present|known)")


@dataclass(frozen=True)
class Claims:
    purpose: str
    """Its name, and its description unless that lists several things."""
    clauses: list[str]
    """Those of its name, its description, its commands' descriptions and the start of its README."""

    def is_for(self, topic: str) -> bool:
        return bool(topic and re.search(topic, self.purpose))

    def mentions(self, topic: str) -> bool:
        return bool(topic) and any(re.search(topic, clause) for clause in self.clauses)

    def calls_optional(self, topic: str) -> bool:
        return any(re.search(topic, clause) and _OPTIONAL.search(clause) for clause in self.clauses)


def claims_of(manifest: Manifest, found: Scan) -> Claims:
    texts = [manifest.name, manifest.description, *found.descriptions]
    with suppress(ModError):
        texts.append(read_text(manifest.root, "README.md")[:_LEAD])
    purpose = manifest.name if _LIST.search(manifest.description) else f"{manifest.name} {manifest.description}"
    return Claims(purpose.lower(), re.split(r"[,;.]\s|\n", "\n".join(texts).lower()))

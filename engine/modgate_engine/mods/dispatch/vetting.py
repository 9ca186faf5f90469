"""Puts what a hook changed for the model through the gate, and takes out what the gate refuses."""

from collections.abc import Awaitable, Callable, Iterable

from modgate_engine.mods.dispatch.links import Link
from modgate_engine.mods.errors import Refusal
from modgate_engine.mods.spec import steering
from modgate_engine.mods.spec.steering import Change
from modgate_engine.mods.types import Object

Vet = Callable[[Link, Change], Awaitable[None]]
"""Has one change decided and recorded. Raises Refusal unless it passes."""


async def vetted(vet: Vet, link: Link, changes: Iterable[Change], changed: Object, earlier: Object) -> Object:
    """`changed`, less what the gate refuses. A required mod may be hiding something, so it fails instead."""
    for change in list(changes):
        try:
            await vet(link, change)
        except Refusal:
            if link.required:
                raise
            changed = steering.undone(change, changed, earlier, link.name)
    return changed

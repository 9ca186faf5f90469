"""Keeping secrets out of what a tool or a mod gives the model, and keeping them in the files that it writes back."""

import asyncio
import contextlib
from dataclasses import replace
from typing import Any, TypeVar, cast

from modgate_adapter.guard.restoring import restored_input, writes_a_placeholder
from modgate_adapter.hosts.base import Answer, Hook, Host
from modgate_adapter.state.config import Config
from modgate_adapter.state.stored import Watched
from modgate_engine.errors import InputError
from modgate_engine.events import Event
from modgate_engine.facts import DiskWorkspace
from modgate_engine.facts.credentials.disk import known_values
from modgate_engine.redaction import mask_value

T = TypeVar("T")

ABOUT_PLACEHOLDERS = (
    "modgate shows each secret in this file as a [redacted:…] placeholder. The file itself still has the real value. "
    "Edit only the text around the placeholders, and leave their lines exactly as they are."
)


class Masking:
    def __init__(self, config: Watched[Config], home: str) -> None:
        self._config, self._home = config, home

    async def masked(self, value: T, cwd: str = "") -> T:
        """Replace each secret in a text or JSON value, including those in the settings of the project at `cwd`."""
        if not value or not self._config.get().secrets.mask_output:
            return value
        return cast(T, await asyncio.to_thread(self._masked, value, cwd))

    async def mask_answer(self, hook: Hook, answer: Answer) -> None:
        """If the tool's result holds a secret, put a masked copy of the result into `answer`."""
        result = hook.result if answer.result is None else answer.result
        masked = await self.masked(result, hook.event.project or hook.event.cwd)
        answer.result = None if masked == hook.result else masked
        if masked != result and hook.event.tool == "Read":
            answer.context = [*answer.context, ABOUT_PLACEHOLDERS]

    async def restored(self, event: Event) -> dict[str, Any] | None:
        """A write's input with the file's own secrets in place of its placeholders. None if it needs no change."""
        if not writes_a_placeholder(event):
            return None
        return await asyncio.to_thread(restored_input, event, self._home)

    async def restored_hook(self, host: Host, hook: Hook) -> Hook:
        """Put the real secrets back into a write, if the host can rewrite the call without showing it to the model."""
        can_rewrite = hook.moment == "before_tool" and "rewrite input" in host.abilities and not host.shows_rewrites
        if can_rewrite and (restored := await self.restored(hook.event)):
            with contextlib.suppress(InputError):  # The gate then stops the write.
                return replace(hook, event=replace(host.rewritten(hook, restored), stage="call"))
        return hook

    def _masked(self, value: object, cwd: str) -> object:
        return mask_value(value, known_values(DiskWorkspace(cwd, self._home)) if cwd else ())

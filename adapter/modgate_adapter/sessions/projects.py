"""Keeps each session in its project. Otherwise a `cd` would choose the project, and with it the policy."""

import contextlib
import os
from dataclasses import replace

from modgate_adapter.hosts.base import Hook, Host
from modgate_adapter.hosts.tools import in_workdir
from modgate_engine.errors import ModgateError
from modgate_engine.events import Event
from modgate_engine.evidence.chain_file import Filter
from modgate_engine.evidence.ledger import Ledger

MAX_SESSIONS = 1024


class SessionProjects:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._folders: dict[tuple[str, str], str] = {}

    def placed(self, host: Host, hook: Hook) -> Hook:
        """The hook, with the folder that a person chose for its session as the event's `project`."""
        event = hook.event
        if host.folder_chosen_at == "every call" or not event.session:
            return hook
        is_new_start = hook.moment == "session_start" and hook.payload.get("source") != "compact"
        is_choice = is_new_start or (hook.moment == "prompt" and host.folder_chosen_at == "prompt")
        folder = self._folder(event, is_choice)
        if folder == event.cwd:
            return hook
        if host.sends_workdir_as_cwd and event.tool == "Bash":
            return replace(hook, event=in_workdir(replace(event, cwd=folder), event.cwd))
        return replace(hook, event=replace(event, project=folder))

    def _folder(self, event: Event, is_choice: bool) -> str:
        key = event.host, event.session
        known = self._folders.pop(key, "")
        folder = "" if is_choice else known or self._recorded(event)
        self._folders[key] = folder = folder if folder == event.cwd or os.path.isdir(folder) else event.cwd
        if len(self._folders) > MAX_SESSIONS:
            del self._folders[next(iter(self._folders))]
        return folder

    def _recorded(self, event: Event) -> str:
        """The project of the session's latest call, for a session that began before this daemon did."""
        with contextlib.suppress(ModgateError):
            if self._ledger.paths():
                with self._ledger.open() as chain:
                    for record in chain.newest(Filter(host=event.host, session=event.session)):
                        if record.decision.facts:
                            return str(record.decision.facts["project"])
        return ""

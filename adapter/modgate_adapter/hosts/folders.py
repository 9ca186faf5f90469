"""Keeps a session in its project on a host that sends a command's working folder in place of the session's."""

from dataclasses import replace

from modgate_adapter.hosts.base import Hook, Host
from modgate_adapter.hosts.tools import in_workdir

MAX_SESSIONS = 1024


class SessionFolders:
    """Otherwise the model could choose what counts as the project, and which project's policy holds."""

    def __init__(self) -> None:
        self._folders: dict[str, str] = {}

    def placed(self, host: Host, hook: Hook) -> Hook:
        """The hook, in the folder of its session's last prompt, with its own folder as the command's `workdir`."""
        event = hook.event
        if not host.sends_workdir_as_cwd or not event.session:
            return hook
        if hook.moment == "prompt":
            self._folders.pop(event.session, None)
            self._folders[event.session] = event.cwd
            if len(self._folders) > MAX_SESSIONS:
                del self._folders[next(iter(self._folders))]
        folder = self._folders.get(event.session, event.cwd)
        if event.tool != "Bash" or folder == event.cwd:
            return hook
        return replace(hook, event=in_workdir(replace(event, cwd=folder), event.cwd))

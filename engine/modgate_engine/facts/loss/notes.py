"""Collects what the session should remember of a call, for judging the calls after it."""

from modgate_engine.events import Event
from modgate_engine.facts import limits, places
from modgate_engine.facts.disk.names import is_credential
from modgate_engine.facts.loss.model import Change
from modgate_engine.facts.loss.writers import stashes, writes_unseen
from modgate_engine.facts.model import File
from modgate_engine.facts.trace import Trace
from modgate_engine.facts.workspace import DiskWorkspace
from modgate_engine.stakes import Stakes, checksum


class Notes:
    def __init__(self, event: Event, trace: Trace, workspace: DiskWorkspace) -> None:
        self._event, self._trace, self._workspace, self._memory = event, trace, workspace, workspace.memory
        self.stakes = Stakes(workspace.root)

    def origin(self, path: str) -> str:
        return self._memory.origin(path) if self._memory else ""

    def written(self, change: Change, foreign: list[str]) -> None:
        """`foreign` are the files there that hold somebody else's work."""
        stakes, search = self.stakes, change.search
        if search.is_unknown or search.is_cut_short:
            return
        (stakes.replaced if change.manner == "replace" else stakes.foreign).extend(foreign)
        places_written = [change.landing] if change.landing else search.paths
        stakes.names += places_written
        others = set(foreign)
        is_clean_sweep = change.manner == "replace" and search.tracked_only
        for path in [] if is_clean_sweep else search.paths:
            if path not in others and not self._workspace.is_folder(path):
                stakes.fresh.append(path)
            is_whole = isinstance(change.subject, File) and change.subject.how in ("replace", "empty")
            if (is_whole and not change.source) or not self._workspace.exists(path):
                stakes.authored.append(path)
        if change.is_move:
            stakes.moves[change.landing] = change.source

    def finished(self, changes: list[Change]) -> Stakes:
        stakes, trace, event = self.stakes, self._trace, self._event
        stakes.deletes = len({file.path for file in trace.files if file.access == "delete"})
        if not self._memory:
            return stakes
        is_other_tool = event.tool.startswith("mcp__")
        stakes.writes_unseen = is_other_tool or any(map(writes_unseen, trace.commands))
        stakes.stashes = sum(map(stashes, trace.commands))
        if stakes.stashes < 0 and not self._memory.has_stashed():
            # Somebody else's stash comes back as files that look newly made.
            stakes.writes_unseen, stakes.names, stakes.stashes = False, [], 0
        if stakes.writes_unseen:
            stakes.foreign += self._memory.taken_over()
        if any(access == "read" for _, access in event.paths):
            # A patch that moves a file gives its text a new name.
            stakes.foreign += stakes.fresh if stakes.foreign else []
        stakes.authored += [
            file.path for file in trace.files if file.how == "replace" and places.zone(file, self._workspace) == "temp"
        ]
        self._note_origins(changes)
        self._note_contents()
        return stakes

    def _note_origins(self, changes: list[Change]) -> None:
        origins = self.stakes.origins
        for change in changes:
            if change.source:
                origins[change.landing] = origins.get(change.source) or self.origin(change.source) or change.source
            elif change.manner in ("delete", "replace") and isinstance(change.subject, File):
                origins |= {change.subject.path: ""} if self.origin(change.subject.path) else {}
        for path, content in self._trace.written.items():
            for source in content.sources:
                if isinstance(source, File) and source.place == "local":
                    origin = self.origin(source.path) or source.path
                    if is_credential(places.short(origin, self._workspace)):
                        origins[path] = origin

    def _note_contents(self) -> None:
        """For an agent that does not say when a call has ended."""
        stakes, given = self.stakes, self._event.input
        texts = {path: content.text for path, content in self._trace.written.items() if content.known}
        if len(stakes.names) == 1 and not self._event.paths:
            match self._event.tool, given:
                case "Write", {"content": str(content)}:
                    texts[stakes.names[0]] = content
                case "Edit", {"old_string": str(old), "new_string": str(new)}:
                    if (text := self._workspace.read(stakes.names[0])) is not None:
                        texts[stakes.names[0]] = text.replace(old, new, -1 if given.get("replace_all") else 1)
        stakes.checksums = {
            path: checksum(text.encode(errors="replace"))
            for path, text in texts.items()
            if len(text) <= limits.COMPARED_BYTES
        }

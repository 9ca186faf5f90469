"""Judges each change of a call: what it would lose, whose that is, and whether a copy can be kept."""

import os
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial

from modgate_engine.events import Event
from modgate_engine.facts import limits, places
from modgate_engine.facts.credentials.logins import suspicion_of
from modgate_engine.facts.disk.git import Unreadable
from modgate_engine.facts.disk.names import among, is_credential, is_in_cache, is_in_output, looks_like_scratch
from modgate_engine.facts.disk.survey import Found, Search, Survey
from modgate_engine.facts.loss.changes import changes_of
from modgate_engine.facts.loss.model import LOSSES, Change, Losses, Verdict
from modgate_engine.facts.loss.notes import Notes
from modgate_engine.facts.model import Command, File
from modgate_engine.facts.trace import Trace
from modgate_engine.facts.workspace import DiskWorkspace
from modgate_engine.stakes import Stakes, above

_RANK = {loss: rank for rank, loss in enumerate(LOSSES)}
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_LARGEST_KEPT_IGNORED_SCRATCH = 8 * 2**20


def judge_losses(event: Event, trace: Trace) -> Losses:
    """A workspace without a disk gets no verdicts, and neither does a call that could not be read to its end."""
    workspace, losses = trace.workspace, Losses()
    if not isinstance(workspace, DiskWorkspace):
        return losses
    if memory := workspace.memory:
        losses.session = memory.summary()
        losses.origins = {file: memory.origin(file.path) for file in trace.files if file.access == "read"}
    is_whole = not any(kind == "limit" for kind, _ in trace.unresolved)
    if is_whole and event.kind != "prompt" and workspace.exists(workspace.root):
        losses.verdicts, losses.stakes = _Judge(event, trace, workspace).judge()
    return losses


class _Judge:
    def __init__(self, event: Event, trace: Trace, workspace: DiskWorkspace) -> None:
        self._event, self._trace, self._workspace, self._memory = event, trace, workspace, workspace.memory
        self._short = partial(places.short, workspace=workspace)
        self._survey = Survey(workspace.home, self._short, workspace.status)
        self._notes = Notes(event, trace, workspace)
        self._carried: set[str] = set()
        self._moved: dict[str, tuple[Found, object]] = {}  # Others' work that this call moves, by where it lands.
        self._unsure: set[str] = set()  # Places from which it moves what could not be looked at.
        self._moved_away: set[str] = set()
        self._owned: dict[str, bool] = {}
        self._copies: dict[str, int] = {}
        self._copied_bytes = 0

    def judge(self) -> tuple[dict[File | Command, Verdict], Stakes]:
        changes = changes_of(self._trace, self._event.tool, self._survey, self._memory)
        if not changes:
            return {}, self._notes.finished(changes)
        if self._memory:
            self._carried = set(self._memory.carried())
        looked_at = [change for change in changes if self._narrow(change)]
        for destroys in (True, False):
            searches = [one.search for one in looked_at if (one.manner in ("delete", "replace", "move")) == destroys]
            self._survey.run(searches, asks_ignored=destroys)
        by_subject: dict[File | Command, list[tuple[Change, list[Found]]]] = {}
        for change in looked_at:
            found = list(self._affected(change)) if change.search.found or self._moved else []
            self._follow(change, found)
            if change.manner != "extend":
                by_subject.setdefault(change.subject, []).append((change, found))
        verdicts = {subject: self._verdict(parts) for subject, parts in by_subject.items()}
        self._notes.stakes.carried = list(self._moved)
        return verdicts, self._notes.finished(changes)

    def _narrow(self, change: Change) -> bool:
        """Leaves out what is not worth a look. Returns whether anything is left."""
        search = change.search
        if change.manner == "extend" and (not self._memory or self._is_bare_folder(change)):
            return False
        zone = places.zone_of(search.paths[0], self._workspace) if search.paths else "project"
        if zone == "project" or (zone == "temp" and change.manner == "move"):
            return True
        if zone == "guarded" or places.within(self._workspace.home, search.paths[0]):
            return False
        if zone == "temp":
            # Nothing is lost in a temporary folder, but for work that was moved there.
            search.paths = [place for place in self._carried for path in search.paths if _overlap(place, path)]
            search.is_pattern = False
        elif search.is_pattern and among(self._short(search.paths[0]), "built"):
            search.paths = []  # `find ~ -name '*.pyc' -delete` needs no walk through the home.
        elif change.manner == "extend":
            search.paths = [path for path in search.paths if not os.path.isdir(path)]
        return True

    def _is_bare_folder(self, change: Change) -> bool:
        """`mkdir -p src` and `chmod -R` leave alone what is inside."""
        paths = change.search.paths
        if isinstance(change.subject, File) and not change.source and paths and os.path.isdir(paths[0]):
            change.search.paths = []
            return True
        return False

    def _affected(self, change: Change) -> Iterator[Found]:
        for found in change.search.found:
            if found.state in change.reach and (change.manner == "delete" or not self._is_gone(found.path)):
                yield found
        for landing, (moved, step) in self._moved.items() if change.manner in ("delete", "replace") else ():
            if step != _step(change) and any(_overlap(landing, path) for path in _named(change)):
                yield moved

    def _is_gone(self, path: str) -> bool:
        return bool(self._moved_away) and any(folder in self._moved_away for folder in above(path))

    def _follow(self, change: Change, found: list[Found]) -> None:
        """Notes whose work ends up where."""
        if change.manner == "delete" or not (self._memory or change.manner == "move"):
            return
        foreign = [one for one in found if not stat.S_ISDIR(one.status.st_mode) and not self._is_own(one)]
        if change.manner == "move":
            self._move(change, [one for one in foreign if self._is_work(one, change)])
        elif change.source not in self._unsure:
            self._notes.written(change, [one.path for one in foreign])

    def _is_work(self, found: Found, change: Change) -> bool:
        is_temporary = places.zone_of(found.path, self._workspace) == "temp" and found.path not in self._carried
        return not is_temporary and _RANK[self._kind(found, change)] >= _RANK["work"]

    def _move(self, change: Change, work: list[Found]) -> None:
        sources = set(change.search.paths)
        self._moved_away |= sources
        if change.search.is_unknown or change.search.is_cut_short:
            self._unsure |= sources
        folder = change.subject.copy if isinstance(change.subject, File) else ""
        again = [(place, found) for place, (found, _) in self._moved.items() if not sources.isdisjoint(above(place))]
        for place, found in [*again, *((found.path, found) for found in work)] if change.landing or folder else ():
            source = next(path for path in above(place) if path in sources)
            landing = change.landing or f"{folder}/{os.path.basename(source)}"
            self._moved.pop(place, None)
            self._moved[landing + place[len(source) :]] = found, _step(change)

    def _verdict(self, parts: list[tuple[Change, list[Found]]]) -> Verdict:
        verdict, stakes = Verdict(state=_state(parts[0][0].search)), self._notes.stakes
        theirs, ours, has_credential, copies = "nothing", "nothing", False, {}
        for change, found in parts:
            verdict.refused = verdict.refused or self._is_refused(change)
            if change.search.is_unknown or change.strands_commits:
                theirs = "unknown" if change.search.is_unknown else _worse(theirs, "history")
            if change.manner == "move":
                continue
            if change.search.is_cut_short:
                theirs, verdict.unkept = _worse(theirs, "scratch"), "size"
            for one in found:
                kind = self._kind(one, change)
                if kind == "credential":
                    has_credential = True
                elif kind != "built":
                    copies[one.path] = (one, change.manner == "delete")
                kind = self._as_lost(kind, one, change)
                if _RANK[kind] <= _RANK["built"] or self._is_own(one):
                    ours = _worse(ours, kind)
                else:
                    theirs = _worse(theirs, kind)
                    stakes.endangered += [one.path] if _RANK[kind] >= _RANK["work"] else []
            if isinstance(change.subject, File) and change.manner in ("delete", "replace"):
                stakes.destroyed += change.search.paths[: limits.KEPT_PAST_A_LIMIT]
        verdict.own = theirs == "nothing" and _RANK[ours] > _RANK["built"]
        verdict.loses = ours if theirs == "nothing" else _worse(theirs, "credential" if ours == "credential" else "")
        if _RANK[verdict.loses] > _RANK["built"]:
            obstacle = verdict.unkept or self._keep(copies, parts)
            verdict.unkept = obstacle or ("credential" if has_credential else "")
            verdict.kept = bool(copies) and not verdict.unkept and verdict.loses != "unknown"
            verdict.kept = verdict.kept and not any(change.strands_commits for change, _ in parts)
        return verdict

    def _keep(self, copies: dict[str, tuple[Found, bool]], parts: list[tuple[Change, list[Found]]]) -> str:
        """Puts the files on the list of what to copy, or says what stands against that."""
        keeping, stakes = self._workspace.keeping, self._notes.stakes
        new = {path: found.status.st_size for path, (found, _) in copies.items() if path not in self._copies}
        size = sum(size for path, size in new.items() if not stat.S_ISDIR(copies[path][0].status.st_mode))
        if keeping.obstacle or self._copied_bytes + size > keeping.limit:
            return keeping.obstacle or "size"
        self._copies |= new
        self._copied_bytes += size
        stakes.copies |= {path: is_deleted for path, (_, is_deleted) in copies.items()}
        for change, _ in parts:
            if change.manner == "delete" and "changed" in change.reach:
                stakes.held += change.search.held[: limits.SURVEYED_FILES]
        return ""

    def _is_refused(self, change: Change) -> bool:
        subject = change.subject
        if not self._memory or (subject.how == "edit" if isinstance(subject, File) else change.manner == "rework"):
            return False
        if change.manner == "move" and self._short(change.landing or "/").startswith("./"):
            return False
        found = [one.path for one in change.search.found if one.state in change.reach]
        held = change.search.held if "untracked" in change.reach else []
        return self._memory.refused(found, held)

    def _is_own(self, found: Found) -> bool:
        if self._memory is None:
            return False
        if found.path not in self._owned:
            try:
                is_tracked = found.state in ("changed", "staged") and found.repository is not None
                in_git = bool(is_tracked and found.repository and not found.repository.is_added(found.path))
                is_own = found.path not in self._carried and self._memory.owns(found.path, found.status, in_git=in_git)
            except Unreadable:
                is_own = False
            self._owned[found.path] = is_own
        return self._owned[found.path]

    def _kind(self, found: Found, change: Change) -> str:
        """What a thing is, whatever is done to it."""
        short, is_folder = self._short(found.path), stat.S_ISDIR(found.status.st_mode)
        if is_folder:
            hides_work = found.is_built and any(places.within(place, found.path) for place in self._carried)
            return "unknown" if hides_work else "built" if found.is_built else "nothing"
        if found.is_history:
            return "history"
        is_carried, is_loose = found.path in self._carried, found.state in ("untracked", "ignored")
        if is_loose and not is_carried and (among(short, "built") or _is_output(found, short)):
            return "built"
        if is_credential(short) or is_credential(self._short(self._notes.origin(found.path) or "/")):
            return "credential"
        if short.startswith("~/.") and suspicion_of(short) in ("name", "tool"):
            return "credential"
        if not is_carried and (self._is_scratch(found, short, change) if is_loose else _is_lock(short)):
            return "scratch"
        if among(short, "database"):
            return "database"
        return "scratch" if found.state == "ignored" and not is_carried else "work"

    def _is_scratch(self, found: Found, short: str, change: Change) -> bool:
        # Names count from the top of the file's own repository, or else from the folder that the call names.
        if found.repository:
            top = found.repository.root
            short = f".{found.path[len(top) :].lower()}/"
        else:
            top = (
                self._workspace.root if short.startswith("./") else os.path.dirname((_named(change) or [found.path])[0])
            )
        if looks_like_scratch(short, found.status.st_size):
            return True
        for _ in range(found.path.count("/", len(top) + 1)):
            short = short[:-1].rpartition("/")[0] + "/"
            if looks_like_scratch(short, None):
                return True
        return bool(found.status.st_mode & stat.S_IXUSR) and _is_program(found)

    def _as_lost(self, kind: str, found: Found, change: Change) -> str:
        """An edit loses only the version before it. So does writing over a file that belongs to no project."""
        if change.manner == "rework":
            is_whole = isinstance(change.subject, File) and change.subject.how != "edit"
            return kind if kind in ("nothing", "built") or (kind == "database" and is_whole) else "version"
        if found.state in change.saved and found.repository and _RANK[kind] > _RANK["version"] and kind != "credential":
            return "version"
        is_apart = not found.repository and not self._short(found.path).startswith("./")
        is_setting = change.manner == "replace" and is_apart and found.path not in self._carried
        return "version" if is_setting and kind in ("scratch", "work") else kind


def _step(change: Change) -> object:
    """The same for all changes of one command."""
    return change.subject.step if isinstance(change.subject, File) else change.subject


def _named(change: Change) -> list[str]:
    return [change.subject.path] if isinstance(change.subject, File) else change.search.paths


def _overlap(place: str, named: str) -> bool:
    """Whether a path or a pattern reaches a place, or something in it."""
    if "*" in named:
        return fnmatchcase(f"{place}/", f"{named.replace('/**/', '*/')}/*") or places.within(named, place)
    return places.within(place, named) or places.within(named, place)


def _worse(one: str, other: str) -> str:
    return other if _RANK.get(other, 0) > _RANK[one] else one


def _is_output(found: Found, short: str) -> bool:
    if found.state != "ignored":
        return not found.repository and is_in_cache(short)
    if is_in_output(short[:-1].rpartition("/")[0] + "/") or among(short, "output"):
        return True
    return among(short, "disposable") and found.status.st_size > _LARGEST_KEPT_IGNORED_SCRATCH


def _is_lock(short: str) -> bool:
    return short.endswith(("lock.json/", "lock.yaml/", ".lock/"))


def _is_program(found: Found) -> bool:
    try:
        if not stat.S_ISREG(found.status.st_mode):
            return False
        with open(found.path, "rb") as file:
            return file.read(4) in _PROGRAM_STARTS
    except OSError:
        return False


def _state(search: Search) -> str:
    """The worst of git's states. Ignored files count only if the path itself is ignored."""
    if not search.found:
        return "unknown" if search.is_unknown else "committed"
    states = {one.state for one in search.found if one.is_content}
    if search.is_unknown or any(not one.repository and not one.is_history for one in search.found):
        return "unknown"
    if states & {"changed", "staged"}:
        return "changed"
    if "untracked" in states:
        return "untracked"
    return "ignored" if states and not search.held else "committed"

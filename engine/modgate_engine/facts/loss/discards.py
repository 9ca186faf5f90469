"""What git's own commands would throw away. A form that is not understood gives no change, and so goes on asking."""

import os
from collections.abc import Iterator, Mapping

from modgate_engine.facts.disk.folders import has_wildcard
from modgate_engine.facts.disk.git import Unreadable
from modgate_engine.facts.disk.repository import Repository
from modgate_engine.facts.disk.survey import Search, Survey
from modgate_engine.facts.loss.model import EVERYTHING, TRACKED, Change
from modgate_engine.facts.model import Command, File

_ELSEWHERE = frozenset({"--git-dir", "--work-tree", "--pathspec-from-file"})
_STASHES_ALL = frozenset({"-u", "--include-untracked", "-q", "--quiet", "--message"})
_DISCARDING = frozenset({"reset", "checkout", "switch", "checkout-index", "read-tree", "clean", "branch", "worktree"})


def words_of(command: Command) -> list[str]:
    return [command.args[position] for position in command.operands]


def flags_of(command: Command) -> set[str]:
    return {flag.name for flag in command.flags}


class Discards:
    def __init__(self, commands: list[Command], survey: Survey) -> None:
        self._survey = survey
        self._commands = [command for command in commands if command.name == "git" and command.operands]
        self._dropped = [name for command in self._commands for name in _dropped_branches(command)]

    def changes(self) -> Iterator[Change]:
        for command in self._commands:
            if words_of(command)[0] in _DISCARDING and (repository := self._repository(command)):
                try:
                    yield from list(self._changes(command, repository))
                except Unreadable:
                    yield Change(command, "replace", Search([], is_unknown=True))

    def restored(self, file: File, command: Command | None) -> Change | None:
        """`git restore PATH`, `git checkout -- PATH`, or `git show` written over the file."""
        if command is None or not (repository := self._repository(command)):
            return None
        words, flags = words_of(command), flags_of(command)
        path = file.path
        if "/:" in path:  # A magic pathspec may mean anything in the repository.
            path = repository.root
        elif has_wildcard(path) and not os.path.lexists(path):
            path = _fixed_part(path)
        arguments = command.args[command.operands[0] + 1 :]
        is_from_index = (words[0] == "restore" and not flags & {"--source", "--staged"}) or (
            words[0] == "checkout" and (arguments[0] == "--" or os.path.lexists(os.path.join(command.folder, words[1])))
        )
        if is_from_index and not self._unstages_before(command):
            return Change(file, "replace", _tracked([path]), frozenset({"changed"}))
        # Another revision may have a file that is untracked here.
        return Change(file, "replace", _tracked([path]) if os.path.isdir(path) else Search([path]))

    def saved_before(self, step: int, steps: Mapping[Command, int], path: str) -> frozenset[str]:
        """The states of the files around `path` that git has taken in by a step, as in `git stash && git reset`."""
        saved: frozenset[str] = frozenset()
        added = saved
        for command in self._commands:
            folder = command.folder if steps[command] < step and command.place == "local" else ""
            repository = self._survey.repository_of(os.path.realpath(folder)) if folder.startswith("/") else None
            if not repository or not f"{path}/".startswith(f"{repository.root}/"):
                continue
            (verb, *operands), flags = words_of(command), flags_of(command)
            if verb == "stash" and operands in ([], ["push"]) and flags <= _STASHES_ALL:
                saved |= TRACKED | ({"untracked"} if flags & {"-u", "--include-untracked"} else set())
            elif verb == "add" and self._adds_all_around(command, operands, path):
                added = TRACKED | {"untracked"}
            elif verb == "commit" and not operands and "--dry-run" not in flags:
                saved |= added | {"staged"} | (TRACKED if flags & {"-a", "--all"} else set())
            elif _brings_changes(command):
                saved = frozenset()
        return saved

    def _adds_all_around(self, command: Command, operands: list[str], path: str) -> bool:
        folders = [os.path.normpath(os.path.join(command.folder, name)) for name in operands]
        if not folders:
            return bool(flags_of(command) & {"-A", "--all"})
        return any(f"{path}/".startswith(f"{folder}/") for folder in folders)

    def _repository(self, command: Command) -> Repository | None:
        """None unless it is sure where the command works, and that the files are by then as they are now."""
        is_plain = command.place == "local" and command.folder.startswith("/") and "git" not in command.via
        if not is_plain or flags_of(command) & _ELSEWHERE or any(name.startswith("GIT_") for name in command.env):
            return None
        if any("$" in word for word in command.args) or any(map(_brings_changes, self._before(command))):
            return None
        return self._survey.repository_of(os.path.realpath(command.folder)) if os.path.isdir(command.folder) else None

    def _before(self, command: Command) -> list[Command]:
        return self._commands[: self._commands.index(command)]

    def _unstages_before(self, command: Command) -> bool:
        return any(
            words_of(earlier)[0] == "reset" or flags_of(earlier) & {"--staged", "--cached"}
            for earlier in self._before(command)
        )

    def _changes(self, command: Command, repository: Repository) -> Iterator[Change]:
        (verb, *operands), flags = words_of(command), flags_of(command)
        if (moved := _moved_branch(command)) and _leaves_commits(repository, *moved):
            yield Change(command, "delete", Search([]), strands_commits=True)
        elif verb == "clean":
            if not flags & {"--dry-run", "--interactive"}:
                yield from self._clean(command, operands, flags)
        elif verb == "branch":
            if names := _dropped_branches(command):
                tips = [f"refs/heads/{name}" for name in names]
                yield Change(command, "delete", Search([]), strands_commits=self._strands(repository, tips))
        elif verb == "worktree":
            folder = os.path.realpath(os.path.join(command.folder, operands[-1])) if operands else ""
            if operands[:1] == ["remove"] and os.path.isfile(f"{folder}/.git"):
                yield Change(command, "delete", Search([folder]))
        elif flags & {"--hard", "--force", "--reset"}:
            yield from self._reset(command, repository, verb, operands, flags)

    def _reset(
        self, command: Command, repository: Repository, verb: str, operands: list[str], flags: set[str]
    ) -> Iterator[Change]:
        search = _tracked([repository.root])
        search.enters_repositories = "--recurse-submodules" in flags
        yield Change(command, "replace", search, TRACKED)
        revision = operands[0] if operands and verb != "checkout-index" and "--" not in command.args else "HEAD"
        if revision in ("HEAD", "@") or os.path.lexists(os.path.join(command.folder, revision)):
            return
        strands = False
        if verb == "reset":
            # Commits that this same call makes first would be left behind too.
            strands = any(words_of(earlier)[0] in ("commit", "checkout", "switch") for earlier in self._before(command))
            strands = strands or self._strands(repository, ["HEAD"], revision)
        in_the_way = Search(repository.brought_by("@{-1}" if revision == "-" else revision))
        yield Change(command, "replace", in_the_way, strands_commits=strands or "-B" in flags)

    def _strands(self, repository: Repository, tips: list[str], new_tip: str = "") -> bool:
        dropped = [*self._dropped, *([repository.branch()] if new_tip else [])]
        return repository.strands_commits(tips, list(filter(None, dropped)), [new_tip] if new_tip else [])

    def _clean(self, command: Command, operands: list[str], flags: set[str]) -> Iterator[Change]:
        reach = {"ignored"} if "-X" in flags else {"untracked", "ignored"} if "-x" in flags else {"untracked"}
        if self._unstages_before(command):
            reach = set(EVERYTHING) if "-x" in flags or "-X" in flags else reach | TRACKED
        folder = os.path.realpath(command.folder)
        paths = [os.path.normpath(os.path.join(folder, name)) for name in operands or ["."]]
        if any(name.startswith(":") for name in operands):
            return
        # git's `*` goes through folders too.
        paths = [f"{_fixed_part(path)}/**/{os.path.basename(path)}" if has_wildcard(path) else path for path in paths]
        forces = sum(flag.name == "--force" for flag in command.flags)
        search = Search(paths, is_pattern=any(map(has_wildcard, paths)), enters_repositories=forces > 1)
        yield Change(command, "delete", search, frozenset(reach))


def _tracked(paths: list[str]) -> Search:
    return Search(paths, tracked_only=True, enters_repositories=False)


def _fixed_part(pattern: str) -> str:
    while has_wildcard(pattern):
        pattern = os.path.dirname(pattern)
    return pattern


def _dropped_branches(command: Command) -> list[str]:
    (verb, *names), flags = words_of(command), flags_of(command)
    is_forced = "-D" in flags or {"--delete", "--force"} <= flags
    return names if verb == "branch" and is_forced and not flags & {"-r", "--remotes"} else []


def _moved_branch(command: Command) -> tuple[str, str] | None:
    """The branch that is forced to another commit, and that commit."""
    (verb, *names), flags = words_of(command), {flag.name: flag.value for flag in command.flags}
    if verb in ("checkout", "switch") and (branch := flags.get("-B") or flags.get("--force-create")):
        return branch, names[0] if names else "HEAD"
    if verb != "branch" or not names or "--delete" in flags or "-D" in flags:
        return None
    if "-M" in flags or {"--move", "--force"} <= flags.keys():
        return names[-1], names[0] if names[1:] else "HEAD"
    return (names[0], names[1] if names[1:] else "HEAD") if "--force" in flags else None


def _leaves_commits(repository: Repository, branch: str, new_tip: str) -> bool:
    tip = f"refs/heads/{branch}"
    return any(repository.ask("for-each-ref", tip)) and repository.strands_commits([tip], [branch], [new_tip])


def _brings_changes(command: Command) -> bool:
    """Whether it turns stashed or committed work into changes of the working tree."""
    verb, *operands = words_of(command)
    if verb == "stash":
        return operands[:1] in (["pop"], ["apply"])
    is_revision = bool(operands) and operands[0] != "HEAD" and not os.path.lexists(f"{command.folder}/{operands[0]}")
    return verb == "reset" and is_revision and "--hard" not in flags_of(command)

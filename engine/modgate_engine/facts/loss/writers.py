"""Programs that write files which their command line names only in part: unpackers, generators and formatters."""

import contextlib
import os
import re
from collections.abc import Iterator
from functools import cache

from modgate_engine.facts import limits
from modgate_engine.facts.disk.git import Unreadable
from modgate_engine.facts.disk.names import table
from modgate_engine.facts.disk.survey import Search, Survey
from modgate_engine.facts.loss.discards import flags_of, words_of
from modgate_engine.facts.loss.model import TRACKED, Change, Manner
from modgate_engine.facts.model import Command
from modgate_engine.facts.programs.table import find_program

_OUTPUT_FLAG = re.compile(r"-o|--?(?:\w+_)?out(?:put)?(?:[-_]?(?:file|dir|directory|folder|path))?", re.IGNORECASE)
_COMPILED_INTO = re.compile(r"--\w+_out")
"""The flags of `protoc` and its like, which put files of their own beside the sources in a folder."""
_GENERATES = re.compile(
    r"(?:^|[-:])(?:init|new|create|generate|gen|scaffold|startproject|cookiecutter|degit|copier)(?:$|[-:])"
)
_FORCES = frozenset({"--force", "-f", "--overwrite", "--overwrite-if-exists"})
_EMPTIES_ITS_FOLDER = re.compile(r"(?:uv )?(?:venv|virtualenv) .*--clear")
_UNCOMMITTED = TRACKED | {"untracked"}
_SPARES_FILES = frozenset({"--keep-old-files", "--skip-old-files", "--keep-newer-files", "-k", "--to-stdout"})
_LEAVES_KEYS = frozenset({"-y", "-l", "-R", "-F", "-p", "-e", "-Y", "-L", "-s", "-A", "-H", "-c", "-Q"})
_ONLY_READS_ZIP = frozenset({"-n", "-l", "-t", "-p", "-c", "-v", "-Z", "-z"})


def written_by(previous: Command | None, command: Command, survey: Survey) -> Iterator[Change]:
    if command.place != "local" or not command.folder.startswith("/") or command.name in _inert():
        return
    if command.name in ("tar", "gtar", "bsdtar", "unzip", "7z", "7za"):
        yield from _unpacked(command, previous)
    elif suffix := table("loss")["compressors"].get(command.name):
        yield from _compressed(command, suffix)
    elif command.name == "git" and words_of(command)[:1] == ["mv"]:
        yield from _renamed(command)
    elif command.name == "git" and words_of(command)[:2] == ["submodule", "update"]:
        yield from _submodules_reset(command, survey)
    elif command.name in ("git", "patch") and command.stdin and flags_of(command) & {"-R", "--reverse"}:
        yield from _taken_back(command, previous)
    elif names := _rewritten(command):
        yield from _reworked(command, names, survey)
    elif command.name != "git":
        yield from _generated(command, survey)


def writes_unseen(command: Command) -> bool:
    """Whether a program may create files of which nothing in the call tells."""
    if command.name == "git":
        return any(word in table("loss")["git_makers"] for word in words_of(command)[:1])
    return command.name not in _inert()


def stashes(command: Command) -> int:
    words = words_of(command) if command.name == "git" else []
    if words[:1] != ["stash"]:
        return 0
    return {"push": 1, "save": 1, "pop": -1, "apply": -1}.get(words[1], 0) if words[1:] else 1


@cache
def _inert() -> frozenset[str]:
    return frozenset(table("loss")["inert"])


@cache
def _listed(kind: str) -> list[tuple[re.Pattern[str], list[str]]]:
    return [(re.compile(f"(?:{line})(?: |$)"), names) for line, names in table("loss")[kind].items()]


def _rewritten(command: Command) -> list[str]:
    if stashes(command):
        return ["."]
    line = " ".join([command.name, *command.args[:16]])[: limits.TEXT]
    return next((names for expression, names in _listed("rewriters") if expression.match(line)), [])


def _at(command: Command, word: str) -> str:
    return os.path.realpath(os.path.join(command.folder, word.replace("\0", "")))


def _taken_back(command: Command, previous: Command | None) -> Iterator[Change]:
    """As in `git diff | patch -R`. For git itself, the pack has a row."""
    if command.name == "patch" and previous and previous.name == "git" and "--dry-run" not in command.args:
        yield Change(command, "replace", Search([_at(command, ".")], tracked_only=True), TRACKED)


def _reworked(command: Command, names: list[str], survey: Survey) -> Iterator[Change]:
    if names != ["."]:
        yield Change(command, "extend", Search([_at(command, name) for name in names]))
        return
    named = [] if command.name in ("git", "patch") else [_at(command, word) for word in words_of(command)]
    paths = [path for path in named if os.path.exists(path)]
    if paths and all(map(os.path.isfile, paths)):
        yield Change(command, "rework", Search(paths))
    else:
        yield from reworked_anywhere(command, survey, paths)


def reworked_anywhere(command: Command, survey: Survey, folders: list[str] | None = None) -> Iterator[Change]:
    """Only versions are at stake, which is not worth a pass over a large repository. A stash keeps its own."""
    repository = survey.repository_of(_at(command, ".")) if command.folder.startswith("/") else None
    with contextlib.suppress(Unreadable):
        if repository and repository.index.count <= limits.CLAIMED_REPOSITORY_FILES:
            search = Search(folders or [repository.root], enters_repositories=False)
            yield Change(command, "extend" if stashes(command) else "rework", search, _UNCOMMITTED)


def _compressed(command: Command, suffix: str) -> Iterator[Change]:
    if not flags_of(command) & {"--stdout", "-k", "--keep", "-t", "-l"}:
        for path in [_at(command, word) for word in words_of(command)]:
            yield from _moved(command, path, path.removesuffix(suffix) if path.endswith(suffix) else path + suffix)


def _renamed(command: Command) -> Iterator[Change]:
    *sources, target = [_at(command, word) for word in words_of(command)[1:]] or [""]
    for source in sources if not flags_of(command) & {"-n", "--dry-run"} else ():
        yield from _moved(command, source, f"{target}/{os.path.basename(source)}" if os.path.isdir(target) else target)


def _submodules_reset(command: Command, survey: Survey) -> Iterator[Change]:
    repository = survey.repository_of(_at(command, "."))
    if repository and _FORCES.intersection(command.args):
        with contextlib.suppress(Unreadable):
            lines = repository.ask("config", "--file", ".gitmodules", "--get-regexp", r"\.path$")
            folders = [f"{repository.root}/{line.partition(' ')[2]}" for line in lines]
            yield Change(command, "replace", Search(folders, tracked_only=True), TRACKED)


def _moved(command: Command, source: str, landing: str) -> Iterator[Change]:
    yield Change(command, "move", Search([source]), landing=landing)
    manner: Manner = "replace" if flags_of(command) & _FORCES else "extend"
    yield Change(command, manner, Search([landing]), source=source, is_move=True, landing=landing)


def _unpacked(command: Command, previous: Command | None) -> Iterator[Change]:
    from modgate_engine.facts.disk.archives import members  # Its libraries are slow to import.

    flags, words = {flag.name: flag.value for flag in command.flags}, words_of(command)
    if command.name == "unzip":
        if not words or flags.keys() & _ONLY_READS_ZIP:
            return
        archive, chosen, folder = words[0], words[1:], flags.get("-d")
    elif command.name.startswith("7z"):
        if words[:1] not in (["x"], ["e"]) or len(words) < 2 or "-aos" in command.args:
            return
        archive, chosen, folder = words[1], words[2:], next((arg[2:] for arg in command.args if arg[:2] == "-o"), None)
    else:
        letters = words.pop(0) if command.args and not command.args[0].startswith("-") else ""
        if not ("x" in letters or "--extract" in flags) or flags.keys() & _SPARES_FILES or set(letters) & set("kO"):
            return
        archive = (words.pop(0) if "f" in letters and words else flags.get("--file")) or "-"
        chosen, folder = words, flags.get("--directory")
    stripped = re.search(r"--strip(?:-components)?[= ](\d+)", " ".join(command.args))
    target, names = _at(command, folder or "."), members(_at(command, archive))
    if names is None:
        # Most archives unpack into a new folder of their own. A backup of the project does not.
        is_from_git = archive == "-" and previous is not None and previous.name == "git"
        is_backup = is_from_git or "--overwrite" in flags or re.search("backup|snapshot", archive)
        if stripped or is_backup or not os.path.exists(f"{target}/.git"):
            yield Change(command, "replace", Search([target], tracked_only=True, enters_repositories=False), TRACKED)
        return
    names = [os.path.normpath(name) for name in names] if not stripped else names
    chosen = [name for name in chosen if not name.isdigit()]
    if chosen and not any(set(name) & set("*?[") for name in chosen):
        names = [name for name in names if f"{name}/".startswith(tuple(f"{os.path.normpath(c)}/" for c in chosen))]
    depth = -1 if "-j" in flags and command.name == "unzip" else int(stripped[1]) if stripped else 0
    paths = [os.path.normpath(f"{target}/{'/'.join(name.split('/')[depth:])}") for name in names]
    yield Change(command, "replace", Search([path for path in paths if os.path.isfile(path)]))


def _generated(command: Command, survey: Survey) -> Iterator[Change]:
    """A program with no row that is told where to put its output, or to start a project over what is there."""
    if "--dry-run" in command.args or "--help" in command.args:
        return
    options, args, named = find_program(command.name).options, command.args[: limits.TEXT], []
    for word, following in zip(args, [*args[1:], ""], strict=False):
        flag, equals, value = word.partition("=")
        if flag.startswith("-") and flag not in options and _OUTPUT_FLAG.fullmatch(flag):
            target = value if equals else following
            if _COMPILED_INTO.fullmatch(flag) and os.path.isdir(folder := _at(command, target)):
                yield from reworked_anywhere(command, survey, [folder])
            else:
                named.append(target)
    if _FORCES.intersection(args) and any(map(_GENERATES.search, [command.name, *args[:3]])):
        places = [word for word in args[-3:] if not word.startswith("-") and os.path.isdir(_at(command, word))]
        named += places or (["."] if "init" in args[:3] else [])
    if command.name in ("ffmpeg", "convert", "magick") and args[-1:] and args[-1] not in args[:-1]:
        named += args[-1:] if ("-y" in args if command.name == "ffmpeg" else "identify" not in args) else []
    line = " ".join([command.name, *args[:16]])
    if _EMPTIES_ITS_FOLDER.match(line):
        folders = [_at(command, word) for word in args if not word.startswith("-") and word != "venv"]
        yield Change(command, "delete", Search([folder for folder in folders if os.path.isdir(folder)]))
    named += [] if named else next((names for fits, names in _listed("generators") if fits.match(line)), [])
    for path in [_at(command, word) for word in named if word and not word.startswith("-") and "$" not in word]:
        if os.path.isdir(path):
            yield Change(command, "replace", Search([path], tracked_only=True, enters_repositories=False), TRACKED)
        else:
            yield Change(command, "replace", Search([path]))
    keys = [flag.value for flag in command.flags if flag.name == "-keyout" and flag.value]
    if command.name == "ssh-keygen" and not flags_of(command) & _LEAVES_KEYS:
        given = {flag.name: flag.value for flag in command.flags}
        keys = [given.get("-f") or f"{survey.home}/.ssh/id_{given.get('-t') or 'ed25519'}"]
    if keys:
        yield Change(command, "replace", Search([_at(command, key) for key in keys]))

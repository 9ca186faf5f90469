"""git's and ssh's settings, read from their files. No program is started, so a repository's config runs nothing."""

import os
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache

from modgate_engine.facts.targets.addresses import repository_address, split_remote
from modgate_engine.facts.workspace import Workspace

Settings = tuple[tuple[str, str], ...]
"""Keys such as `remote.origin.url` with their values, in git's order, in which the last one holds."""

_MOST_INCLUDES = 10
_HEADER = re.compile(r'\s*\[\s*([\w.-]+)(?:\s+"((?:[^"\\]|\\.)*)")?\s*\]')
_SETTING = re.compile(r'\s*([\w-]+)\s*=\s*((?:"(?:[^"\\]|\\.)*"|[^"#;])*)')
_SSH_LINE = re.compile(r"(?m)^[ \t]*(\w+)[ \t=]+([^#\r\n]*)")
_FULL_NAME = re.compile(r"\.[a-z]+$|^[\d.]+$")


def git_folder(workspace: Workspace, root: str) -> str:
    """A work tree's `.git`. In a linked work tree or a submodule, that is a file which names the folder."""
    pointer = _text(workspace, f"{root}/.git")
    return os.path.normpath(os.path.join(root, pointer.removeprefix("gitdir:").strip() or ".git"))


def current_branch(workspace: Workspace, folder: str) -> str:
    return _text(workspace, f"{folder}/HEAD").partition("ref: refs/heads/")[2].strip()


def repository_settings(workspace: Workspace, folder: str) -> Settings:
    shared = os.path.normpath(os.path.join(folder, _text(workspace, f"{folder}/commondir").strip()))
    return tuple(_included(workspace, f"{shared}/config", folder, set()))


def user_settings(workspace: Workspace, folder: str) -> Settings:
    files = ("/etc/gitconfig", f"{workspace.home}/.config/git/config", f"{workspace.home}/.gitconfig")
    return tuple(setting for file in files for setting in _included(workspace, file, folder, set()))


def project_remotes(workspace: Workspace) -> list[str]:
    """The addresses of the project's remotes, with `origin` first. Every call asks, so it reads one file if it can."""
    config = _text(workspace, f"{workspace.root}/.git/config")
    if config and (plain := _plain_remotes(config)) is not None:
        return list(plain)
    if not workspace.exists(f"{workspace.root}/.git"):
        return []
    folder = git_folder(workspace, workspace.root)
    settings = user_settings(workspace, folder) + repository_settings(workspace, folder)
    addresses = (address_of(workspace, rewritten(url, settings)) for url in _remote_urls(settings))
    return list(dict.fromkeys(filter(None, addresses)))


@lru_cache(maxsize=64)
def _plain_remotes(config: str) -> tuple[str, ...] | None:
    """None if another file may have a say: through an include, or because a host looks like an alias."""
    settings = _parse(config)
    urls = _remote_urls(settings)
    if any(key.startswith(("include", "url.")) for key, _ in settings):
        return None
    if any(host and not _FULL_NAME.search(host.lower()) for host, _ in map(split_remote, urls)):
        return None
    return tuple(dict.fromkeys(filter(None, map(repository_address, urls))))


def _remote_urls(settings: Settings) -> list[str]:
    remotes = [(key, url) for key, url in settings if key.startswith("remote.") and key.endswith(".url")]
    return [url for _, url in sorted(remotes, key=lambda remote: remote[0] != "remote.origin.url")]


def rewritten(url: str, settings: Settings, *, pushing: bool = False) -> str:
    """After `url.BASE.insteadOf`, of which the longest that fits holds."""
    for ending in (".pushinsteadof", ".insteadof")[not pushing :]:
        fitting = [(start, key) for key, start in settings if key.endswith(ending) and url.startswith(start)]
        if fitting:
            start, key = max(fitting, key=lambda pair: len(pair[0]))
            return key.removeprefix("url.").removesuffix(ending) + url.removeprefix(start)
    return url


def address_of(workspace: Workspace, url: str) -> str:
    """A remote's address, in which a host that ssh knows by an alias has its real name."""
    host, path = split_remote(url)
    if host and not url.lower().startswith(("http:", "https:", "git:")):
        url = f"[{ssh_settings(workspace, host).get('hostname', host)}]:{path.lstrip('/')}"
    return repository_address(url)


def ssh_settings(workspace: Workspace, host: str, file: str = "") -> Mapping[str, str]:
    """What `~/.ssh/config` says for a host, by keyword in lower case. `Match` blocks are passed over."""
    found: dict[str, str] = {}
    applies = True
    for keyword, value in _ssh_lines(workspace, file or f"{workspace.home}/.ssh/config", set()):
        if keyword in ("host", "match"):
            fitting = [word for word in value.split() if fnmatchcase(host.lower(), word.lstrip("!").lower())]
            applies = keyword == "host" and bool(fitting) and not any(word[0] == "!" for word in fitting)
        elif applies:
            found.setdefault(keyword, value.strip('"').replace("%h", host))
    return found


def _ssh_lines(workspace: Workspace, file: str, seen: set[str]) -> Iterator[tuple[str, str]]:
    seen.add(file)
    for keyword, value in _SSH_LINE.findall(_text(workspace, file)):
        if keyword.lower() != "include":
            yield keyword.lower(), value.strip()
        elif (included := _beside(workspace, file, value.strip())) not in seen and len(seen) < _MOST_INCLUDES:
            yield from _ssh_lines(workspace, included, seen)


def _included(workspace: Workspace, file: str, folder: str, seen: set[str]) -> Iterator[tuple[str, str]]:
    seen.add(file)
    for key, value in _parse(_text(workspace, file)):
        yield key, value
        if not key.startswith("include") or not key.endswith(".path") or len(seen) >= _MOST_INCLUDES:
            continue
        condition = re.fullmatch(r"includeif\.gitdir(?:/i)?:(.*?)/?\.path", key)
        pattern = f"*{condition[1].replace('~/', f'{workspace.home}/')}/*".lower() if condition else ""
        included = _beside(workspace, file, value)
        if (key == "include.path" or fnmatchcase(f"{folder.lower()}/", pattern)) and included not in seen:
            yield from _included(workspace, included, folder, seen)


def _beside(workspace: Workspace, file: str, written: str) -> str:
    path = workspace.home + written[1:] if written.startswith("~/") else written
    return os.path.normpath(os.path.join(os.path.dirname(file), path))


def _text(workspace: Workspace, path: str) -> str:
    # Asked first, so that a workspace without a disk is not taken to lack a file that the facts needed.
    return (workspace.exists(path) and workspace.read(path)) or ""


@lru_cache(maxsize=64)
def _parse(text: str) -> Settings:
    settings, section = [], ""
    for line in text.replace("\\\n", "").splitlines():
        if header := _HEADER.match(line):
            section = header[1].lower() + ("" if header[2] is None else f".{header[2]}")
        if setting := _SETTING.match(line, header.end() if header else 0):
            settings.append((f"{section}.{setting[1].lower()}", setting[2].strip().replace('"', "")))
    return tuple(settings)


def setting_key(written: str) -> str:
    """git ignores the letter case of a key's first and last part."""
    section, _, rest = written.partition(".")
    name, dot, variable = rest.rpartition(".")
    return f"{section.lower()}.{name}{dot}{variable.lower()}"

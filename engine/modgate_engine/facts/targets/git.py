"""Where git and the forges' commands fetch from and push to."""

import os
import re
from functools import cached_property

from modgate_engine.facts.model import Value
from modgate_engine.facts.targets import git_config
from modgate_engine.facts.targets.addresses import is_url, repository_address, split_remote
from modgate_engine.facts.targets.found import READING_METHODS, UNKNOWN, Push
from modgate_engine.facts.targets.git_config import Settings, setting_key
from modgate_engine.facts.targets.site import Site, Words, read_words

EVERY_BRANCH = "*"

_GLOBAL = "-C -c --git-dir --work-tree --namespace --config-env"
_VALUED = {
    "push": "-o|--push-option --repo --receive-pack --exec",
    "clone": "-b|--branch -o|--origin -c|--config --depth --filter --reference -j|--jobs --template --shallow-since",
    "fetch": "--depth --deepen -j|--jobs --filter --refmap -s|--strategy -X|--strategy-option --shallow-since",
    "checkout": "-b|-B|-c|-C|--orphan|--force-create|--create",
    "remote": "-t -m",
    "submodule": "-b|--branch --name --depth",
    "subtree": "-P|--prefix -m|--message",
    "archive": "--remote -o|--output --format --prefix",
    "config": "-f|--file",
}
_SAME_AS = {"pull": "fetch", "ls-remote": "fetch", "fetch-pack": "fetch", "switch": "checkout", "send-pack": "push"}
_LOCAL_ONLY = frozenset({"status", "diff", "log", "show", "add", "commit", "rev-parse", "stash", "grep", "ls-files"})
_FILE_NAME = re.compile(r"^\.|/$|\.[a-zA-Z]\w{0,5}$|\*")
_FORGES = {"gh": ("github.com", "GH_HOST"), "glab": ("gitlab.com", "GITLAB_HOST")}
_FORGE_READS = frozenset({"view", "list", "status", "diff", "checks", "clone", "checkout", "download", "watch"})
_API_WRITE = re.compile(r"repos/([^/]+/[^/]+)/(?:contents/|merges|git/refs?(?:/heads/(.+))?)")


class _Repository:
    """The repository that a command runs in, with what earlier commands of this call have set in it."""

    def __init__(self, site: Site, given: Words) -> None:
        self._site, self._given = site, given
        folder = site.folder
        while folder.startswith("/") and folder != "/" and not self._is_root(folder):
            folder = os.path.dirname(folder)
        self.root = folder if folder != "/" else site.folder
        self.chosen = site.chosen(self.root)

    def _is_root(self, folder: str) -> bool:
        site = self._site
        return folder in (*site.targets.chosen, site.workspace.root) or bool(site.workspace.exists(f"{folder}/.git"))

    @cached_property
    def _folder(self) -> str:
        named = self._given.value("--git-dir") or self._site.variable("GIT_DIR")
        return self._site.path(named) if named else git_config.git_folder(self._site.workspace, self.root)

    @property
    def can_be_seen(self) -> bool:
        """False on another machine, and where the workspace has no disk."""
        return self._site.is_here and ("$" in self._folder or self._site.workspace.exists(self._folder) is not None)

    @property
    def branch(self) -> str:
        workspace = self._site.workspace
        if "HEAD" in self.chosen or not self._site.is_here:
            return self.chosen.get("HEAD", "")
        own = workspace.branch if self.root == workspace.root else ""
        return UNKNOWN if "$" in self._folder else git_config.current_branch(workspace, self._folder) or own

    @cached_property
    def settings(self) -> Settings:
        site, workspace = self._site, self._site.workspace
        stored = git_config.user_settings(workspace, self._folder)
        stored += git_config.repository_settings(workspace, self._folder)
        given = [setting.partition("=")[::2] for setting in self._given.values("-c")]
        given += [(setting.partition("=")[0], UNKNOWN) for setting in self._given.values("--config-env")]
        while key := site.variable(f"GIT_CONFIG_KEY_{len(given)}"):
            given.append((key, site.variable(f"GIT_CONFIG_VALUE_{len(given)}")))
        kept = [setting for setting in stored if setting[0] not in self.chosen and site.is_here]
        return (*kept, *self.chosen.items(), *((setting_key(key), value) for key, value in given))

    def values(self, key: str) -> list[str]:
        return [value for name, value in self.settings if name == key and value]

    def first_set(self, *keys: str) -> str:
        return next((values[-1] for values in map(self.values, keys) if values), "")

    @property
    def remotes(self) -> list[str]:
        return [key[7:-4] for key, _ in self.settings if key.startswith("remote.") and key.endswith(".url")]

    def default_remote(self, *, pushing: bool) -> str:
        """Empty if the repository has none."""
        for_pushes = (f"branch.{self.branch}.pushremote", "remote.pushdefault") if pushing else ()
        only = UNKNOWN if "$" in self._folder else next(iter(self.remotes), "")
        return self.first_set(*for_pushes, f"branch.{self.branch}.remote") or (
            "origin" if "origin" in self.remotes else only
        )

    def addresses(self, remote: str, *, pushing: bool = False) -> list[str]:
        """Where a remote's name or URL leads. An address is empty where there is no disk to say."""
        apart = self.values(f"remote.{remote}.pushurl") if pushing else []
        urls = apart or self.values(f"remote.{remote}.url")
        if not urls and re.fullmatch(r"\w[\w.-]*|", remote):
            return [UNKNOWN if remote and self.can_be_seen else ""]
        rewrites_push = pushing and not apart
        return [self._address(git_config.rewritten(u, self.settings, pushing=rewrites_push)) for u in urls or [remote]]

    def _address(self, url: str) -> str:
        host, path = split_remote(url)
        if not host:
            return UNKNOWN if "$" in path else repository_address(self._site.path(path))
        address = git_config.address_of(self._site.workspace, url.replace(UNKNOWN, "$_"))
        return address or UNKNOWN

    def reach(self, remote: str, *, pushing: bool = False) -> list[str]:
        addresses = self.addresses(remote, pushing=pushing)
        for address in addresses:
            self._site.reach(address.partition("/")[0], changes=pushing)
        for proxy in self.values("http.proxy"):
            self._site.reach(proxy)
        return addresses


def git(site: Site) -> None:
    given = site.words(_GLOBAL, starts_command=True)
    if given.operands and given.operands[0] not in _LOCAL_ONLY:
        _subcommand(site, _Repository(site, given), given.line.rest, follow_alias=True)


def _subcommand(site: Site, repository: _Repository, args: list[Value], *, follow_alias: bool) -> None:
    verb = _SAME_AS.get(args[0].text, args[0].text)
    words = read_words(args[1:], _VALUED.get(verb, ""))
    if words.has("--help"):
        return
    match [verb, *words.operands]:
        case ["push", *operands] | ["subtree" | "lfs", "push", *operands]:
            _push(site, repository, words, operands)
        case ["fetch", *_] if words.has("--all"):
            _fetch(repository, repository.remotes)
        case ["fetch", *operands]:
            remotes = operands if words.has("--multiple") else operands[:1]
            _fetch(repository, remotes or [repository.default_remote(pushing=False)])
        case ["clone", url, *folder]:
            _fetch(repository, [url])
            name = folder[0] if folder else re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git")
            origin = f"remote.{words.value('--origin') or 'origin'}.url"
            site.chosen(site.path(name)).update({origin: url, "HEAD": words.value("--branch") or UNKNOWN})
        case ["submodule", "add", url, *_] | ["subtree", "add" | "pull", url, _] if not url.startswith("."):
            _fetch(repository, [url])
        case ["submodule", "update", *_]:
            urls = re.findall(r"(?m)^\s*url\s*=\s*([^.\s]\S*)", site.text(f"{repository.root}/.gitmodules") or "")
            _fetch(repository, urls)
        case ["archive", *_]:
            _fetch(repository, words.values("--remote"))
        case ["remote", "update" | "show" | "prune" as action, *names]:
            _fetch(repository, names or (repository.remotes if action == "update" else []))
        case ["remote", "add" | "set-url", name, url, *_]:
            repository.chosen[f"remote.{name}.{'pushurl' if words.has('--push') else 'url'}"] = url
            _fetch(repository, [url] if words.has("-f", "--fetch") else [])
        case ["remote", "rename", old, new]:
            repository.chosen[f"remote.{new}.url"] = repository.first_set(f"remote.{old}.url")
        case ["config", "set", key, value] | ["config", key, value] if "." in key:
            repository.chosen[setting_key(key)] = value
        case ["checkout", *operands]:
            _check_out(repository, words, operands)
        case ["branch", name] if words.has("-m", "-M", "--move"):
            repository.chosen["HEAD"] = name
        case _ if (
            follow_alias and verb not in (*_VALUED, "branch") and (alias := repository.first_set(f"alias.{verb}"))
        ):
            expanded = [Value(word) for word in alias.removeprefix("!git ").split()]
            _subcommand(site, repository, [*expanded, *args[1:]] or args, follow_alias=False)


def _fetch(repository: _Repository, remotes: list[str]) -> None:
    for remote in remotes:
        repository.reach(remote)


def _check_out(repository: _Repository, words: Words, operands: list[str]) -> None:
    name = words.value("--create")
    if not name and len(operands) == 1 and not words.has("--") and not _FILE_NAME.search(operands[0]):
        name = operands[0].partition("/")[2] if words.has("-t", "--track") else operands[0]
    if name:
        before = repository.chosen.get("-", UNKNOWN)
        repository.chosen.update({"-": repository.branch, "HEAD": before if name == "-" else name})


def _push(site: Site, repository: _Repository, words: Words, operands: list[str]) -> None:
    remote = operands[0] if operands else words.value("--repo") or repository.default_remote(pushing=True)
    if remote == ".":
        return
    addresses = repository.reach(remote, pushing=True)
    if words.has("-n", "--dry-run"):
        return
    refspecs = operands[1:] or repository.values(f"remote.{remote}.push")
    style = repository.first_set("push.default")
    if words.has("--all", "--branches", "--mirror") or (style == "matching" and not refspecs):
        branches = [EVERY_BRANCH]
    elif refspecs:
        branches = [""] if refspecs[0] == "tag" else [_pushed_branch(refspec, repository) for refspec in refspecs]
    elif words.has("--tags"):
        branches = [""]
    else:
        upstream = (
            repository.first_set(f"branch.{repository.branch}.merge") if style in ("upstream", "tracking") else ""
        )
        branches = [_pushed_branch(upstream or "HEAD", repository)]
    site.targets.pushes |= dict.fromkeys(
        Push(address, branch, site.name) for address in addresses for branch in branches
    )


def _pushed_branch(refspec: str, repository: _Repository) -> str:
    """Empty for a tag, or any other ref that is no branch."""
    ref = refspec.removeprefix("+").rpartition(":")[2] or EVERY_BRANCH
    if ref in ("HEAD", "@"):
        return repository.branch
    if ref.startswith("refs/") and not ref.startswith(("refs/heads/", "refs/*")):
        return ""
    return EVERY_BRANCH if "*" in ref else ref.removeprefix("refs/").removeprefix("heads/")


def forge(site: Site) -> None:
    """`gh` and `glab`. Their host is given as the forge's own, though their API may have a name under it."""
    words = site.words("-R|--repo --hostname -X|--method -f|-F|--raw-field|--field -H|--header -s|--source -q|--jq")
    operands = words.operands
    if not operands or operands[0] in ("help", "version", "completion", "config", "alias") or words.has("--help"):
        return
    default, variable = _FORGES[site.name]
    repository = _Repository(site, words)
    named = words.value("--repo") or site.variable("GH_REPO")
    if operands[0] in ("repo", "pr", "issue", "api"):
        given = operands[1:3] if operands[0] != "repo" else operands[2:3]
        named = next((word for word in given if is_url(word) or (operands[0] == "repo" and "/" in word)), named)
    host = words.value("--hostname") or site.variable(variable)
    if is_url(named) or "." in named.partition("/")[0]:
        host = split_remote(named)[0] or named.partition("/")[0]
    own = "" if named or operands[0] == "api" else repository.addresses(repository.default_remote(pushing=False))[0]
    host = host or own.partition("/")[0] or default
    method = words.value("--method").upper() or ("POST" if words.has("--field", "--input") else "GET")
    reads = method in READING_METHODS if operands[0] == "api" else not _FORGE_READS.isdisjoint(operands[:2])
    site.reach(host, changes=not reads and operands[0] != "search")
    if operands[:2] == ["repo", "create"] and words.has("--push"):
        path = "/".join((split_remote(named)[1] if is_url(named) else named).split("/")[-2:]) or "$OWNER"
        site.targets.pushes[Push(repository_address(f"{host}:{path}") or UNKNOWN, "", site.name)] = None
    elif operands[0] == "api" and not reads and (written := _API_WRITE.search(" ".join(operands[1:2]))):
        fields = dict(field.partition("=")[::2] for field in words.values("--field"))
        branch = written[2] or fields.get("branch") or fields.get("base") or fields.get("ref") or UNKNOWN
        is_own = "{" in written[1] or ":" in written[1]
        address = repository.addresses("origin")[0] if is_own else repository_address(f"{host}:{written[1]}")
        site.targets.pushes[Push(address, branch.removeprefix("refs/heads/"), site.name)] = None

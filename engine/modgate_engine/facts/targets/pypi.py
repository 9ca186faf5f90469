"""The packages that pip, uv, pipx, Poetry and their like would install or run, and the indexes that they come from."""

import os
import re
import shlex
from functools import cached_property

from modgate_engine.facts.model import Value
from modgate_engine.facts.targets.addresses import LONGEST_NAME, is_url
from modgate_engine.facts.targets.found import UNKNOWN
from modgate_engine.facts.targets.packages import table_at, take, toml_at
from modgate_engine.facts.targets.site import Site, Words, read_words

_VALUED = (
    "-r|--requirements|--with-requirements|--requirement -e|--editable -i|--default-index|--pypi-mirror|--index-url"
    " --index|--extra-index-url -f|--find-links -c|--constraint -t|--target -d|--dest -p|--python -w|--with --proxy"
    " --from|--spec --prefix --root --platform --python-version --only-binary --no-binary --trusted-host --cache-dir"
    " -G|--group -E|--extra --optional --package --directory --project --source --pip-args --upgrade-strategy"
    " --timeout --retries --cert --env-file -C|--config-settings --progress-bar --report --index-strategy --suffix"
    " --publish-url|--repository-url --wheel-dir --src --log --root-user-action -P|--upgrade-package"
)
_INSTALLS = ("install", "add", "download", "wheel", "sync", "update", "upgrade", "lock", "inject")
_NAME = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*(?:$|[=<>!~;(,^]|@\s*(\S*))")
_FILE = re.compile(r"[#&]egg=([\w.-]+)|(?:^|/)([A-Za-z][\w.-]*?)-\d[^/]*\.(?:whl|tar\.gz|zip)(?:$|[#?])")
_MOST_FILES = 20


def pypi(site: Site) -> None:
    words = site.words(_VALUED)
    operands = words.operands
    if site.name == "uv" and operands[:1] in (["pip"], ["tool"]):
        operands = operands[1:]
    verb, *rest = operands or [""]
    if site.name == "uvx" or (verb == "run" and site.name in ("uv", "pipx")):
        _run(site, is_tool=site.name != "uv" or words.operands[0] == "tool")
    elif words.has("--help", "-h"):
        return
    elif verb in ("publish", "upload"):
        site.reach(words.value("--repository-url") or "upload.pypi.org", changes=True)
    elif operands[:2] == ["config", "set"] and len(operands) == 4:
        site.chosen("pip")[operands[2].rpartition(".")[2]] = operands[3]
    elif verb in _INSTALLS:
        install = _Install(site, words)
        if words.operands[:2] == ["pip", "sync"]:
            install.files, rest = rest, []
        specs = [*rest[verb == "inject" :], *words.values("--editable", "--with", "--spec")]
        install.take_all(specs if specs or install.files else [".", ""])


def _run(site: Site, *, is_tool: bool) -> None:
    start = 0 if site.name == "uvx" else next(i for i, word in enumerate(site.args) if word.text == "run") + 1
    words = read_words(site.args[start:], _VALUED, starts_command=True)
    extras = [spec for listed in words.values("--with") for spec in re.split(r",(?=\s*[A-Za-z])", listed)]
    _Install(site, words).take_all(extras + (words.values("--spec") or words.operands[:1] if is_tool else []))


class _Install:
    def __init__(self, site: Site, words: Words) -> None:
        self._site = site
        self._options = [words, *map(_read_options, words.values("--pip-args"))]
        self.files = words.values("--requirement")

    def take_all(self, specs: list[str]) -> None:
        for file in self.files:  # The list grows as one file names another.
            specs += self._requirements(file)
        for spec in (spec if len(spec) <= LONGEST_NAME else UNKNOWN for spec in specs):
            if spec.startswith((".", "/")) and not _FILE.search(spec):
                for declared in self._declared(spec.partition("[")[0]):
                    self._take(declared)
            else:
                self._take(spec)
        for proxy in self._values("--proxy"):
            self._site.reach(proxy)

    def _requirements(self, file: str) -> list[str]:
        site = self._site
        if is_url(file):
            site.reach(file)
        text = site.call.stdin.text if file in ("-", "/dev/stdin") else site.text(file)
        if text is None or is_url(file):
            return [UNKNOWN]
        specs = [""]
        for line in re.sub(r"(?m)(?:^|\s)#.*", "", text.replace("\\\n", " ")).splitlines():
            if not line.lstrip().startswith("-"):
                specs.append(line.partition(" --")[0].strip())
                continue
            options = _read_options(line)
            self._options.append(options)
            specs += options.values("--editable")
            named = (os.path.join(os.path.dirname(file), name) for name in options.values("--requirement"))
            self.files += [name for name in named if name not in self.files and len(self.files) < _MOST_FILES]
        return specs

    def _declared(self, folder: str) -> list[str]:
        """What a project asks for. What those packages need in their turn is not seen."""
        project = self._site.text(f"{folder}/pyproject.toml")
        lists = [toml_at(project, "project", "dependencies"), *table_at(project, "dependency-groups").values()]
        names = [*table_at(project, "tool", "poetry", "dependencies").keys() - {"python"}]
        names += table_at(self._site.text(f"{folder}/Pipfile"), "packages")
        listed = [spec for specs in lists if isinstance(specs, list) for spec in specs if isinstance(spec, str)]
        return listed + sorted(names)

    def _take(self, spec: str) -> None:
        file, named = _FILE.search(spec), _NAME.match(spec)
        url = spec if is_url(spec) else named[2] if named and is_url(named[2] or "") else ""
        name = (file[1] or file[2]) if file else named[1] if named else UNKNOWN if "$" in spec and not url else ""
        take(self._site, "pypi", name, [url] if url else [] if file else self._indexes)

    def _values(self, flag: str) -> list[str]:
        return [value for words in self._options for value in words.values(flag)]

    @cached_property
    def _indexes(self) -> list[str]:
        links = [url for url in self._values("--find-links") if is_url(url) or url.startswith("$")]
        if any(words.has("--no-index", "--offline") for words in self._options):
            return links
        main, extras = self._pip_settings() if self._site.name.startswith("pip") else self._project_settings()
        given = [re.sub(r"^[\w-]+=", "", url) for url in self._values("--extra-index-url")]
        return [*(self._values("--index-url")[-1:] or [main or "pypi.org"]), *given, *extras, *links]

    def _pip_settings(self) -> tuple[str, list[str]]:
        site = self._site
        files = ("/etc/pip.conf", "~/.pip/pip.conf", "~/.config/pip/pip.conf", ".venv/pip.conf")
        texts = [site.text(file) or "" for file in (*files, site.variable("PIP_CONFIG_FILE")) if file]
        found = re.findall(r"(?m)^((?:extra[-_])?index[-_]url)\s*[=:](.*(?:\n[ \t]+\S.*)*)", "\n".join(texts))
        stored = {key.replace("_", "-"): value.strip() for key, value in found} | site.chosen("pip")
        extras = site.variable("PIP_EXTRA_INDEX_URL") or stored.get("extra-index-url", "")
        return site.variable("PIP_INDEX_URL") or stored.get("index-url", ""), extras.split()

    def _project_settings(self) -> tuple[str, list[str]]:
        """uv's indexes, or the sources of Poetry or PDM. None of them reads pip's settings."""
        site, project = self._site, next(self._site.upwards("pyproject.toml"), "")
        if not site.name.startswith("uv"):
            sources = [str(each["url"]) for each in _tables(toml_at(project, "tool", site.name, "source"))]
            return next(iter(sources), ""), sources[1:]
        settings = table_at(site.text("~/.config/uv/uv.toml")) | table_at(project, "tool", "uv")
        settings |= table_at(next(site.upwards("uv.toml"), ""))
        indexes = _tables(settings.get("index"))
        default = next((each["url"] for each in indexes if each.get("default")), settings.get("index-url", ""))
        extras = [re.sub(r"^[\w-]+=", "", url) for url in site.variable("UV_INDEX", "UV_EXTRA_INDEX_URL").split()]
        extras += [str(each["url"]) for each in indexes if not each.get("default") and not each.get("explicit")]
        return site.variable("UV_DEFAULT_INDEX", "UV_INDEX_URL") or str(default), extras


def _tables(listed: object) -> list[dict[str, object]]:
    return [each for each in listed if isinstance(each, dict) and "url" in each] if isinstance(listed, list) else []


def _read_options(text: str) -> Words:
    try:
        return read_words([Value(word) for word in shlex.split(text)], _VALUED)
    except ValueError:
        return read_words([], _VALUED)

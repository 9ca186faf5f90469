"""The packages that npm, pnpm, Yarn, Bun and Deno would install or run, and the registry that each comes from."""

import json
import re
from functools import cached_property

from modgate_engine.facts.targets.addresses import LONGEST_NAME
from modgate_engine.facts.targets.found import UNKNOWN
from modgate_engine.facts.targets.packages import take
from modgate_engine.facts.targets.site import Site, read_words

_VALUED = (
    "--registry -C|--dir|--cwd|--prefix -F|--filter --workspace --tag --otp --omit --include --cache --userconfig"
    " --loglevel --package --access --install-strategy --before --store-dir --network-timeout"
)
_INSTALLS = frozenset({"install", "i", "in", "ins", "inst", "isntall", "add", "a", "ci", "it", "install-test"}) | {
    *("clean-install", "update", "up", "upgrade", "cit", "pack")
}
_RUNS = ("exec", "x", "dlx")
_ASKS = frozenset({"view", "info", "show", "search", "outdated", "audit", "ping", "whoami", "login", "adduser"})
_PUBLISHES = frozenset({"publish", "unpublish", "deprecate", "dist-tag"})
_SPEC = re.compile(r"((?:@[^/@]+/)?[^/@:]+)(?:@(.*))?")
_TARBALL = re.compile(r"/((?:@[^/]+/)?[^/]+)/-/|(?:^|/)([^/]+?)-\d[^/]*\.tgz$")
_FORGES = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org", "gist": "gist.github.com"}
_SETTING = re.compile(
    r"(?m)^[ \t]*\"?((?:@[\w.-]+:)?registry|npmRegistryServer)\"?[ \t]*[=: ][ \t]*['\"]?([^\s'\"{]\S*?)['\"]?\s*$"
)
_VARIABLES = ("npm_config_registry", "NPM_CONFIG_REGISTRY")
_OWN_SETTINGS = {"yarn": (".yarnrc.yml", ".yarnrc"), "bun": ("bunfig.toml",), "bunx": ("bunfig.toml",)}


def npm(site: Site) -> None:
    _Manager(site).read()


class _Manager:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._words = site.words(_VALUED + (" -w" if site.name == "npm" else ""))

    def read(self) -> None:
        site, operands = self._site, self._words.operands
        if operands[:1] in (["global"], ["workspace"], ["npm"]) and site.name == "yarn":
            operands = operands[2 if operands[0] == "workspace" else 1 :]
        verb, *rest = operands or ["install" if site.name == "yarn" and not self._words.has("-v", "--version") else ""]
        if site.name in ("npx", "pnpx", "bunx"):
            self._run(0)
        elif self._words.has("--help", "-h"):
            return
        elif verb in _RUNS and (verb != "exec" or site.name == "npm"):
            self._run(next(index for index, word in enumerate(site.args) if word.text == verb) + 1)
        elif site.name == "deno":
            for spec in (word for word in rest if word.startswith("npm:")):
                self._take(re.sub(r"^npm:((?:@[^/]+/)?[^/]+).*", r"\1", spec))
        elif verb in _INSTALLS and (rest or verb != "pack"):
            for spec in rest or self._declared() or [""]:
                self._take(spec)
        elif verb in ("create", "init") and rest:
            scope, _, name = rest[0].rpartition("/")
            self._take(f"{name}/create" if name.startswith("@") else f"{scope and f'{scope}/'}create-{name}")
        elif verb in _ASKS | _PUBLISHES and not self._words.has("--dry-run"):
            site.reach(self._registry(rest[0] if rest else ""), changes=verb in _PUBLISHES)
        elif (setting := [word for word in operands if word != "config"])[:1] == ["set"]:
            key, _, value = "=".join(setting[1:3]).partition("=")
            site.chosen("npm")[key] = value

    def _run(self, start: int) -> None:
        site = self._site
        own = read_words(site.args[start:], f"{_VALUED} -p|--package -c|--call", starts_command=True)
        self._words = read_words(site.args[: len(site.args) - len(own.line.rest)], f"{_VALUED} -p|--package")
        for spec in own.values("--package") or own.operands[:1]:
            is_installed = site.workspace.exists(site.path(f"node_modules/.bin/{spec}")) or own.has(
                "--no", "--no-install"
            )
            if is_installed or any(declared.startswith(f"{spec}@") for declared in self._declared()):
                take(site, "npm", spec, [])
            else:
                self._take(spec)

    def _declared(self) -> list[str]:
        """What `package.json` asks for. What those packages need in their turn is not seen."""
        try:
            manifest = json.loads(next(self._site.upwards("package.json"), "{}"))
            kinds = (manifest.get(kind, {}) for kind in ("dependencies", "devDependencies", "optionalDependencies"))
            return [f"{name}@{version}" for kind in kinds for name, version in kind.items()]
        except (ValueError, AttributeError, RecursionError):
            return []

    def _take(self, spec: str) -> None:
        spec = spec if len(spec) <= LONGEST_NAME else UNKNOWN
        named = _SPEC.fullmatch(spec) if not spec.startswith((".", "git@")) and not spec.endswith(".tgz") else None
        name, source = (named[1], named[2] or "") if named else ("", spec)
        if source.startswith("npm:") and (aliased := _SPEC.fullmatch(source[4:])):
            name, source = aliased[1], ""
        forge, colon, _ = source.partition(":")
        if tarball := _TARBALL.search(source):
            name = tarball[1] or tarball[2]
        if source.startswith((".", "/", "~/", "file:", "link:", "workspace:")) or (tarball and not colon):
            sources = []
        elif forge in _FORGES or (not colon and "/" in source and "$" not in source):
            sources = [_FORGES.get(forge, "github.com")]
        else:
            name = name or (UNKNOWN if source.startswith(("$", "@$")) else "")
            sources = [source if colon and forge != "catalog" else self._registry(name)]
        take(self._site, "npm", name, [] if self._words.has("--offline") else sources)

    def _registry(self, name: str) -> str:
        site, scoped = self._site, f"{name.partition('/')[0]}:registry"
        own = ("YARN_NPM_REGISTRY_SERVER", "YARN_REGISTRY") if site.name == "yarn" else ()
        return (
            self._words.value(f"--{scoped}")
            or self._settings.get(scoped)
            or self._words.value("--registry")
            or site.variable(*own, *_VARIABLES)
            or self._settings.get("registry")
            or ("registry.yarnpkg.com" if site.name == "yarn" else "registry.npmjs.org")
        )

    @cached_property
    def _settings(self) -> dict[str, str]:
        site, settings = self._site, dict[str, str]()
        for name in (".npmrc", *_OWN_SETTINGS.get(site.name, ())):
            user = (self._words.value("--userconfig") if name == ".npmrc" else "") or f"~/{name}"
            for text in (site.text(user) or "", next(site.upwards(name), "")):
                settings |= {key.replace("npmRegistryServer", "registry"): url for key, url in _SETTING.findall(text)}
        return settings | site.chosen("npm")

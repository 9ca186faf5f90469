"""What the package managers' readers share, and the readers for Cargo, Go and gems."""

import re
import tomllib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from modgate_engine.facts.targets.addresses import hosts_in, is_url, package_name, split_remote
from modgate_engine.facts.targets.found import UNKNOWN, Package, known_host
from modgate_engine.facts.targets.site import Site


def take(site: Site, ecosystem: str, name: str, sources: Iterable[str]) -> None:
    """Record a package that may come from each of these URLs. It has no name if the command names none."""
    name = UNKNOWN if "$" in name else package_name(ecosystem, name)
    for source in list(sources) or [""]:
        is_folder = source.startswith(("/", ".", "file:"))
        host = "" if is_folder else hosts_in(source)[0] if is_url(source) else split_remote(source)[0] or source
        registry = host and known_host(host.partition("/")[0])
        if name or registry:
            site.targets.packages[Package(ecosystem, name, registry, site.name)] = None
        site.reach(registry)


def toml_at(text: str | None, *keys: str) -> Any:
    """What a TOML file has under these keys. Empty if it has nothing there, or is no TOML."""
    try:
        found: Any = tomllib.loads(text or "")
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}
    for key in keys:
        found = found.get(key, {}) if isinstance(found, dict) else {}
    return found


def table_at(text: str | None, *keys: str) -> dict[str, Any]:
    found = toml_at(text, *keys)
    return found if isinstance(found, dict) else {}


def cargo(site: Site) -> None:
    words = site.words(
        "--registry --index --git --branch --tag --rev --path --vers|--version -F|--features --rename -p|--package"
        " --root --bin --target --manifest-path --profile -j|--jobs --config --token -Z --color"
    )
    verb, *names = [word for word in words.operands if not word.startswith("+")] or [""]
    if verb not in ("add", "install", "binstall", "fetch", "update", "vendor", "publish", "search", "yank"):
        return
    source = words.value("--git", "--index") or _cargo_registry(site, words.value("--registry"))
    if verb in ("publish", "search", "yank"):
        site.reach(source, changes=verb != "search")
    elif verb in ("fetch", "update", "vendor"):
        manifest = site.text(words.value("--manifest-path") or "Cargo.toml")
        take(site, "cargo", "", [source])
        for name, details in (table_at(manifest, "dependencies") | table_at(manifest, "dev-dependencies")).items():
            details = details if isinstance(details, dict) else {}
            take(site, "cargo", str(details.get("package", name)), [str(details.get("git", source))])
    elif not words.has("--path", "--list"):
        for name in names or [""]:
            take(site, "cargo", name.partition("@")[0], [source])


def _cargo_registry(site: Site, name: str) -> str:
    configs = [*site.upwards(".cargo/config.toml"), site.text("~/.cargo/config.toml")]

    def setting(*keys: str) -> str:
        return next((found for text in configs if isinstance(found := toml_at(text, *keys), str)), "")

    name = name or site.variable("CARGO_REGISTRY_DEFAULT") or setting("registry", "default")
    name = setting("source", "crates-io", "replace-with") if name in ("", "crates-io") else name
    if not name:
        return "crates.io"
    variable = site.variable(f"CARGO_REGISTRIES_{name.upper().replace('-', '_')}_INDEX")
    index = variable or setting("registries", name, "index") or setting("source", name, "registry")
    return index or ("." if setting("source", name, "directory") else UNKNOWN)


def go(site: Site) -> None:
    texts = [word.text for word in site.args]
    operands = [word for word in texts if not word.startswith("-")]
    if operands[:1] == ["env"] and "-w" in texts:
        site.chosen("go").update(word.partition("=")[::2] for word in operands[1:])
    if operands[:2] in (["mod", "download"], ["mod", "tidy"], ["mod", "vendor"]):
        required = re.findall(r"(?m)^\s*(?:require\s+)?([\w.-]+\.\w+/\S+)\s+v\d", site.text("go.mod") or "")
        modules = operands[2:] or required or [""]
    elif operands[:1] in (["get"], ["install"]):
        modules = [word for word in operands[1:] if re.match(r"[\w-]+\.|\$", word)]
    else:
        modules = [word for word in operands[1:2] if operands[0] == "run" and "@" in word]
    for module in modules:
        name = module.partition("@")[0].removesuffix("/...")
        take(site, "go", name, _go_sources(site, name))


def _go_sources(site: Site, module: str) -> list[str]:
    files = ("~/.config/go/env", "~/Library/Application Support/go/env")
    stored = dict(re.findall(r"(?m)^(\w+)=(.*)", "\n".join(site.text(file) or "" for file in files)))
    proxy, private = (
        site.variable(key) or (stored | site.chosen("go")).get(key, "") for key in ("GOPROXY", "GOPRIVATE")
    )
    is_private = any(fnmatchcase(f"{module}/", f"{pattern}/*") for pattern in private.split(",") if pattern)
    proxies = re.split("[,|]", proxy or "proxy.golang.org")
    # `direct` after a proxy is only a fallback, which nearly every setting has.
    return (
        [module]
        if is_private or proxies[0] == "direct"
        else [each for each in proxies if each not in ("direct", "off")]
    )


def gem(site: Site) -> None:
    words = site.words(
        "-s|--source -v|--version -i|--install-dir -n|--bindir --platform --host -g|--group --git --github"
    )
    verb, *names = words.operands or (["install"] if site.name != "gem" and not words.line.flags else [""])
    if site.name == "gem":
        stored = re.findall(r"(?m)^\s*-\s*['\"]?(https?://[^\s'\"]+)", site.text("~/.gemrc") or "")
        # `--source` adds to the usual sources, unless they are cleared.
        sources = words.values("--source") + ([] if words.has("--clear-sources") else stored or ["rubygems.org"])
    else:
        gemfile = next(site.upwards("Gemfile"), "")
        stored = re.findall(r"(?m)^\s*source[\s(]+['\"]([^'\"]+)", gemfile)
        named = ["github.com"] if words.has("--github") else words.values("--source", "--git")
        sources = named or stored or ["rubygems.org"]
        if verb in ("install", "update"):
            names = names or re.findall(r"(?m)^\s*gem[\s(]+['\"]([^'\"]+)", gemfile) or [""]
    if verb in ("push", "yank"):
        site.reach(words.value("--host") or "rubygems.org", changes=True)
    elif verb in ("install", "i", "fetch", "update", "add") or (site.name, verb) == ("gem", "exec"):
        for name in names[:1] if verb == "exec" else names:
            file = re.fullmatch(r"(.+?)-\d[\w.-]*\.gem", name.rpartition("/")[2][:255])
            take(
                site,
                "gem",
                file[1] if file else name.partition(":")[0],
                [] if words.has("--local") or file else sources,
            )

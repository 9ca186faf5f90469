"""Each list of the controls, and what it is held against in the facts. `controls.rego` says the same in Rego."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

Facts = Mapping[str, Any]
Target = tuple[str, bool]
"""A name, and whether it is known."""

ONLY_MEASURE = ("Glob", "LS", "stat", "du", "df", "tree", "wc", "file", "md5sum", "sha1sum", "sha256sum", "shasum")
"""Tools and programs that tell of a file without showing what is in it."""


class Entry(TypedDict):
    pattern: str
    """In the facts' own spelling. The gate looks entries up by the text before and after its wildcards."""
    regex: str
    base: NotRequired[str]
    """For a path, the part before the first wildcard, as written: `./migrations`, `~/notes` or `/srv`."""
    negated: NotRequired[bool]


class Check(TypedDict):
    """One `[[rule]]` or one list, as the pack's data holds it."""

    id: str
    file: str
    list: str
    """`rule`, or a key of `LISTS`."""
    effect: str
    reason: str
    says: str
    allows: bool
    repositories: list[Entry]
    entries: list[Any]
    """For a rule, the forms of its command pattern."""


@dataclass(frozen=True)
class Kind:
    fact: str
    """The top fact that holds its targets."""
    targets: Callable[[Facts], list[Target]]
    says: str
    """The finding's sentence, in which `%s` stands for the target."""
    allows: bool = False
    """Whether the list names what is allowed, and not what is stopped."""


def gives_content(path: Facts) -> bool:
    return bool(path["how"] == "move" or (path["access"] == "read" and (path["to"] or path["by"] not in ONLY_MEASURE)))


def is_changed(path: Facts) -> bool:
    return bool(path["access"] != "read")


def _named(fact: str, field: str) -> Callable[[Facts], list[Target]]:
    return lambda facts: [(entry[field], "$" not in entry[field]) for entry in facts[fact] if entry[field]]


def _tools(facts: Facts) -> list[Target]:
    # With a dot in its name, the server `github.evil` would pass for a tool of `github`.
    server = facts["mcp"]["server"].replace(".", "_")
    return [(f"{server}.{facts['mcp']['tool']}", True)] if server or facts["mcp"]["tool"] else []


def _hosts(facts: Facts) -> list[Target]:
    return [(endpoint["host"], endpoint["known"]) for endpoint in facts["endpoints"] if not endpoint["local"]]


def _changed_hosts(facts: Facts) -> list[Target]:
    return [(endpoint["host"], endpoint["known"]) for endpoint in facts["endpoints"] if endpoint["changes"]]


def _packages(facts: Facts) -> list[Target]:
    named = (package for package in facts["packages"] if package["name"])
    return [(f"{package['ecosystem']}:{package['name']}", "$" not in package["name"]) for package in named]


def _changed_contexts(kind: str) -> Callable[[Facts], list[Target]]:
    return lambda facts: [(c["name"], c["known"]) for c in facts["contexts"] if c["kind"] == kind and c["changes"]]


def _paths(name: str, counts: Callable[[Facts], bool]) -> Callable[[Facts], list[Target]]:
    def targets(facts: Facts) -> list[Target]:
        named = (path for path in facts["paths"] if path["place"] == "local" and counts(path))
        seen = (match.split("|", 3) for match in facts["matches"] if match.startswith(f"{name}|"))
        found = [(parts[-1], parts[1] == "reaches") for parts in seen]
        return [(path["short"], path["zone"] != "unknown") for path in named] + found

    return targets


LISTS = {
    "mcp.allow": Kind("mcp", _tools, "The MCP tool %s is not one of those allowed.", allows=True),
    "network.allow": Kind("endpoints", _hosts, "The host %s is not one of those allowed.", allows=True),
    "git.push_to": Kind("pushes", _named("pushes", "address"), "Code may not be pushed to %s.", allows=True),
    "git.protected": Kind("pushes", _named("pushes", "branch"), "This pushes to a protected branch: %s."),
    "packages.deny": Kind("packages", _packages, "The package %s is denied."),
    "packages.registries": Kind(
        "packages", _named("packages", "registry"), "Packages may not come from %s.", allows=True
    ),
    "paths.read_only": Kind("paths", _paths("paths.read_only", is_changed), "The path %s is read-only."),
    "paths.private": Kind("paths", _paths("paths.private", gives_content), "The path %s is private."),
    "production.kube_contexts": Kind(
        "contexts", _changed_contexts("kube"), "This may change the production cluster %s."
    ),
    "production.cloud_profiles": Kind(
        "contexts", _changed_contexts("cloud"), "This may change the production account %s."
    ),
    "production.hosts": Kind("endpoints", _changed_hosts, "This may change the production host %s."),
}

"""Which parts of the facts a pack can read. Two calls that are equal in those parts raise the same findings."""

from collections.abc import Iterator, Mapping

from modgate_engine.rego.pack import Pack
from modgate_engine.rego.syntax.parser import parse
from modgate_engine.rego.syntax.tokens import RegoSyntaxError
from modgate_engine.rego.syntax.tree import Module, Node, Path

EVERYTHING: list[Path] = [()]
MAX_PARSED = 2 * 2**20
"""Characters. Core asks this of packs that devices upload, so the work is bounded."""


def paths_read(pack: Pack) -> list[Path]:
    """Paths into the facts, such as `("mcp", "tool")`. The pack reads nothing that lies outside them."""
    if sum(map(len, pack.modules.values())) > MAX_PARSED:
        return EVERYTHING
    try:
        paths = {path for name, text in pack.modules.items() for path in references(parse(name, text))}
    except (RegoSyntaxError, RecursionError):
        return EVERYTHING
    return sorted(path[1:] for path in paths if path[:1] == ("input",))


def parts_at(facts: Mapping[str, object], paths: list[Path]) -> list[object]:
    """What lies at each path. Where a path cannot be followed, that is the part of the facts at which it ends."""
    parts: list[object] = []
    for path in paths:
        part: object = facts
        followed = 0
        while followed < len(path) and isinstance(part, Mapping) and path[followed] in part:
            part, followed = part[path[followed]], followed + 1
        is_missing = followed < len(path) and isinstance(part, Mapping)
        parts.append([followed] if is_missing else [followed, part])
    return parts


def references(module: Module) -> Iterator[Path]:
    """Whole references only: `input.mcp.tool`, and not the `input` inside it."""
    yield from map(Node.path, module.imports.values())
    for rule in module.rules:
        nodes = list(rule.walk())
        inner = {id(node.parts[0]) for node in nodes if node.kind == "index"}
        yield from (node.path() for node in nodes if node.kind in ("var", "index") and id(node) not in inner)

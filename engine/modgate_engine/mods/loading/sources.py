"""A mod's import graph, read before any of it runs. Only these files reach the sandbox."""

import contextlib
import hashlib
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import tree_sitter_javascript
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser, Query, QueryCursor

from modgate_engine.mods.errors import ModError
from modgate_engine.mods.loading.manifest import HOOKS_FILE, PLUGIN_FILE, read_text

MAX_TOTAL_BYTES = 8 * 2**20
SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts")
_TYPESCRIPT_FOR = {".js": (".ts", ".tsx"), ".jsx": (".tsx",), ".mjs": (".mts",), ".cjs": (".cts",)}

_IMPORTS = """
(import_statement source: (string)) @static
(export_statement source: (string)) @static
(call_expression function: (import)) @dynamic
"""

_CLIENT_MODULE = re.compile(r"""\bmodule\s*[:=]\s*\{?\s*["'`](\.\.?/[^"'`$\n]+)["'`]""")

_BRIDGE = "@deepseek-ai/dsh-experimental-claude-code-mods"
TEST_MODULES = {
    "claude-code/testing": "testing.js",
    **dict.fromkeys((_BRIDGE, f"{_BRIDGE}/testing", "vitest"), "bridge-kit.js"),
}
"""What a test may import besides `claude-code`, and the file of the runtime that serves each."""

Stamp = tuple[tuple[int, int, int] | None, ...]


@dataclass(frozen=True)
class Sources:
    """Paths are relative to `root`."""

    root: Path
    entry: str
    files: Mapping[str, str]
    imports: Mapping[str, str | None]
    """Each path as an import spells it, to its file. None is a file of types alone."""
    unusual: tuple[str, ...]
    """Imports that work here, but that Claude Code refuses."""
    clients: Mapping[str, str] = field(default_factory=dict)
    """The `module` of each `Client` element as the source spells it, to its file."""

    @property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for name, text in sorted(self.files.items()):
            digest.update(f"{name}\0{len(text)}\0{text}".encode())
        return digest.hexdigest()

    @cached_property
    def names_input_box(self) -> bool:
        return self.mention(r"\.prompt\s*\.(read|fill|suggest)\b")

    def indexes_by_dots(self, importer: str) -> dict[str, str | None]:
        """The files that `.` and `..` stand for in this one, if some import names those folders."""
        paths = {dots: posixpath.normpath(f"{importer}/../{dots}") + "/" for dots in (".", "..")}
        return {dots: self.imports[path] for dots, path in paths.items() if path in self.imports}

    def mention(self, pattern: str) -> bool:
        return any(re.search(pattern, text) for text in self.files.values())


def read_sources(root: Path, entry: str, *, is_test: bool = False, seen: set[str] | None = None) -> Sources:
    """Follow the imports from `entry`. Raises ModError on one that leaves the folder, or cannot be followed.

    Every path that was looked for is added to `seen`, so that a caller can watch a graph that is broken.
    """
    modules = ("claude-code", *TEST_MODULES) if is_test else ("claude-code",)
    seen = set() if seen is None else seen
    files: dict[str, str] = {}
    imports: dict[str, str | None] = {}
    clients: dict[str, str] = {}
    unusual = []
    queue, size = [entry], 0
    if not entry.endswith(SUFFIXES):
        raise ModError(f"{entry} is no module: its name must end in one of {' '.join(SUFFIXES)}.")
    while queue:
        if (name := queue.pop()) in files:
            continue
        seen.add(name)
        files[name] = read_text(root, name)
        if (size := size + len(files[name].encode())) > MAX_TOTAL_BYTES:
            raise ModError("The mod's modules are larger than 8 MiB together.")
        for place, specifier, is_dynamic in _imports_of(name, files[name]):
            if is_dynamic or specifier.endswith(".json"):
                unusual.append(f"{place}: {'import()' if is_dynamic else 'an import of JSON'}")
            if specifier in modules:
                continue
            path = _path_of(place, name, specifier)
            imports[path] = target = _find(root, place, path, seen)
            queue += [target] if target else []
        for specifier in _CLIENT_MODULE.findall(files[name]) if "Client" in files[name] else ():
            # The match may be no element at all. One whose module is missing fails when it is drawn.
            with contextlib.suppress(ModError):
                if target := _find(root, name, _path_of(name, name, specifier), seen):
                    queue.append(clients.setdefault(specifier, target))
    return Sources(root, entry, files, imports, tuple(unusual), clients)


def stamp(root: Path, names: set[str]) -> Stamp:
    """What changes when the mod's manifest, or one of these files, is edited."""
    return tuple(_stamp_of(os.path.join(root, name)) for name in (PLUGIN_FILE, HOOKS_FILE, *sorted(names)))


def _stamp_of(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def _path_of(place: str, importer: str, specifier: str) -> str:
    if not specifier.startswith(("./", "../")) and specifier not in (".", ".."):
        raise ModError(f"{place}: cannot import {specifier}. A mod imports its own files and claude-code, no more.")
    path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), specifier))
    if path.split("/")[0] == "..":
        raise ModError(f"{place}: {specifier} is outside the mod's folder. Copy the file into it.")
    return f"{path}/" if specifier.endswith(("/", ".")) else path


def _find(root: Path, place: str, path: str, seen: set[str]) -> str | None:
    stem, suffix = posixpath.splitext(path)
    candidates = [path] if suffix in (*SUFFIXES, ".json") else []
    candidates += [stem + other for other in _TYPESCRIPT_FOR.get(suffix, ())]
    candidates += [path + other for other in SUFFIXES] + [f"{path}/index{other}" for other in SUFFIXES]
    for candidate in map(posixpath.normpath, [*candidates, f"{stem}.d.ts", f"{path}/index.d.ts"]):
        if os.path.isfile(root / candidate):
            return None if candidate.endswith(".d.ts") else candidate
    seen.update(candidates)
    raise ModError(f"{place}: there is no module {path} in the mod.")


def _imports_of(name: str, text: str) -> Iterator[tuple[str, str, bool]]:
    if name.endswith(".json"):
        return
    found = QueryCursor(_import_query(_grammar_of(name))).captures(parse(name, text))
    for node in found.get("static", []):
        source = node.child_by_field_name("source")
        if source and not _is_type_only(node):
            yield place_of(name, node), text_of(source)[1:-1], False
    for node in found.get("dynamic", []):
        if _is_in_type(node):
            continue
        arguments = node.child_by_field_name("arguments")
        specifier = literal(arguments.named_children[0]) if arguments and arguments.named_children else None
        if specifier is None:
            raise ModError(f"{place_of(name, node)}: import() of a computed name. Write a static import instead.")
        yield place_of(name, node), specifier, True


def _is_type_only(statement: Node) -> bool:
    return text_of(statement).split(maxsplit=2)[1:2] == ["type"] or text_of(statement)[7:12] == "type{"


def _is_in_type(node: Node) -> bool:
    types = ("type_annotation", "type_alias_declaration", "type_arguments", "type_query", "interface_declaration")
    while node.parent is not None:
        is_cast = node.parent.type in ("as_expression", "satisfies_expression") and node.prev_sibling is not None
        if is_cast or node.parent.type in types:
            return True
        node = node.parent
    return False


def _grammar_of(name: str) -> str:
    return "tsx" if name.endswith(".tsx") else "typescript" if name.endswith("ts") else "javascript"


@cache
def _language(grammar: str) -> Language:
    if grammar == "javascript":
        return Language(tree_sitter_javascript.language())
    return Language(getattr(tree_sitter_typescript, f"language_{grammar}")())


@cache
def _import_query(grammar: str) -> Query:
    return Query(_language(grammar), _IMPORTS)


def parse(name: str, text: str) -> Node:
    return Parser(_language(_grammar_of(name))).parse(text.encode()).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def place_of(name: str, node: Node) -> str:
    return f"{name}:{node.start_point[0] + 1}"


def literal(node: Node) -> str | None:
    """The text of a string literal, or None for any other expression."""
    is_fixed = node.type == "template_string" and all(part.type != "template_substitution" for part in node.children)
    return text_of(node)[1:-1] if node.type == "string" or is_fixed else None

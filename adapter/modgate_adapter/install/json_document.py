"""Adds and removes entries in JSON text. Removing an entry undoes adding it, byte for byte."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from modgate_adapter.hosts.wiring import Item, without_comments
from modgate_adapter.install.documents import Empties, Unreadable, indentation, is_ours, line_ending

Keys = tuple[str, ...]

_SPACE = " \t\r\n"
_BETWEEN = re.compile(r"[ \t\r\n,:]*")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class Node:
    key: str | None
    value: Any
    start: int
    """Where its key starts, if it has one."""
    value_start: int
    end: int


class JsonDocument:
    def __init__(self, text: str, comments: bool) -> None:
        self._newline = line_ending(text)
        self.text = text if text.strip() else "{}" + self._newline
        self._bare = without_comments(self.text)
        if not comments and self._bare != self.text:
            offset = next(at for at, char in enumerate(self.text) if char != self._bare[at])
            line = self.text.count("\n", 0, offset) + 1
            raise Unreadable(f"line {line} has a comment, and the agent ignores a file with comments")
        try:
            value = json.loads(self._bare)
        except json.JSONDecodeError as error:
            raise Unreadable(
                f"it is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
            ) from None
        except (ValueError, RecursionError):
            raise Unreadable("it is nested too deeply, or holds too long a number") from None
        if not isinstance(value, dict):
            raise Unreadable("it must hold a JSON object")
        indented = re.search(r'\n([ \t]+)"', self._bare)
        self._unit = indented[1] if indented else "  "

    def hold(self, items: tuple[Item, ...], empties: Empties) -> None:
        for item in items:
            self._put(item, empties)
        while surplus := self._surplus(items):
            keys, container, node = surplus
            self._remove(container, node)
            self._prune(keys, empties)

    def require(self, item: Item, empties: Empties) -> None:
        keys = (*item.parent, str(item.key))
        if self._find(keys) is None:
            self._add(item.parent, item.key, item.value, empties)
            empties[f"added {'/'.join(keys)}"] = self._others()

    def overwrite(self, item: Item) -> None:
        if node := self._find((*item.parent, str(item.key))):
            self._splice(node.value_start, node.end, self._spelled(item.value, node.start))
        else:
            self._add(item.parent, item.key, item.value, {})

    def release(self, item: Item, empties: Empties) -> None:
        """The member stays if other hooks have come since, which may depend on it."""
        keys = (*item.parent, str(item.key))
        added = empties.pop(f"added {'/'.join(keys)}", None)
        container, member = self._find(item.parent), self._find(keys)
        if added is not None and container and member and added == self._others():
            self._remove(container, member)
            self._prune(item.parent, empties)

    def _others(self) -> str:
        """The events that have hooks other than ours."""
        hooks = self._root().value.get("hooks")
        events = hooks.items() if isinstance(hooks, dict) else ()
        return " ".join(name for name, held in events if isinstance(held, list) and not all(map(is_ours, held)))

    def _put(self, item: Item, empties: Empties) -> None:
        """An outdated entry is replaced where it stands, since Codex trusts each hook by its place."""
        held = [node for keys, parent, node in self._entries() if keys == item.parent and parent == self._find(keys)]
        held = [node for node in held if node.key == item.key]
        if any(node.value == item.value for node in held):
            return
        if held:
            self._splice(held[0].value_start, held[0].end, self._spelled(item.value, held[0].start))
        else:
            self._add(item.parent, item.key, item.value, empties)

    def _surplus(self, items: tuple[Item, ...]) -> tuple[Keys, Node, Node] | None:
        wanted = list(items)
        for keys, container, node in self._entries():
            if (item := Item(keys, node.value, node.key)) not in wanted:
                return keys, container, node
            wanted.remove(item)
        return None

    def _entries(self) -> Iterator[tuple[Keys, Node, Node]]:
        """Each entry of ours, with the path to its list or object, and the container that it is directly in."""
        for section in self._children(self._root()):
            if section.key == "hooks" and isinstance(section.value, dict):
                for event in self._children(section):
                    yield from self._entries_in(("hooks", str(event.key)), event)
            elif section.key in ("mcpServers", "plugin"):
                yield from self._entries_in((section.key,), section)
            elif section.key == "statusLine" and is_ours(section.value):
                yield (), self._root(), section

    def _entries_in(self, keys: Keys, container: Node) -> Iterator[tuple[Keys, Node, Node]]:
        for node in self._children(container):
            if node.key not in (None, "modgate") or not is_ours(node.value):
                continue
            handlers = next((child for child in self._children(node) if child.key == "hooks"), None)
            if handlers and not all(is_ours(handler.value) for handler in self._children(handlers)):
                # Somebody has put a hook of their own into our group.
                yield from self._entries_in(keys, handlers)
            else:
                yield keys, container, node

    def _add(self, keys: Keys, key: str | None, value: Any, empties: Empties) -> None:
        container = self._find(keys)
        if container is None:
            return self._add(keys[:-1], keys[-1], [value] if key is None else {key: value}, empties)
        if not isinstance(container.value, list if key is None else dict):
            raise Unreadable(f"`{'.'.join(keys)}` must be {'an array' if key is None else 'an object'}")
        if key is not None and key in container.value:
            raise Unreadable(f"`{'.'.join([*keys, key])}` is taken by something other than modgate")
        children = self._children(container)
        closing = container.end - 1
        after = len(self.text[:closing].rstrip(_SPACE))
        outer = indentation(self.text, container.start)
        one_line = children and "\n" not in self.text[container.value_start : closing]
        if one_line:
            lead, spelled = " ", json.dumps(value)
        else:
            lead = self._newline + outer + self._unit
            spelled = json.dumps(value, indent=self._unit).replace("\n", lead)
        entry = lead + ("" if key is None else f"{json.dumps(key)}: ") + spelled
        if children:
            self._splice(after, after, entry)
            return self._splice(children[-1].end, children[-1].end, ",")
        empties.setdefault("/".join(keys), self.text[after:closing])
        return self._splice(after, closing, entry + self._newline + outer)

    def _remove(self, container: Node, node: Node) -> None:
        children = self._children(container)
        index = children.index(node)
        start = len(self.text[: node.start].rstrip(_SPACE))
        if self._in_line_comment(start) and not re.match(r",?[ \t]*\r?\n", self.text[node.end :]):
            start = node.start  # The line break ends a comment, which would swallow what follows.
        if index + 1 < len(children):
            comma = self._bare.index(",", node.end)
            self._splice(comma, comma + 1, "")
        self._splice(start, node.end, "")
        if index and index + 1 == len(children):
            comma = self._bare.index(",", children[index - 1].end)
            self._splice(comma, comma + 1, "")

    def _prune(self, keys: Keys, empties: Empties) -> None:
        """Remove a container that we have emptied, or give it back its white space if it was there before us."""
        container = self._find(keys)
        if container is None or container.value:
            return
        closing = container.end - 1
        after = len(self.text[:closing].rstrip(_SPACE))
        has_comment = after > container.value_start + 1
        space = empties.pop("/".join(keys), None)
        if space is not None:
            if "\n" in space or not self._in_line_comment(after):
                self._splice(after, closing, space)
        elif keys and not has_comment and (parent := self._find(keys[:-1])):
            self._remove(parent, container)
            self._prune(keys[:-1], empties)

    def _in_line_comment(self, position: int) -> bool:
        return not without_comments(self.text[:position] + "}").endswith("}")

    def _spelled(self, value: Any, position: int) -> str:
        if "\n" not in self.text.strip():
            return json.dumps(value)
        return json.dumps(value, indent=self._unit).replace("\n", self._newline + indentation(self.text, position))

    def _find(self, keys: Keys) -> Node | None:
        node = self._root()
        for key in keys:
            found = [child for child in self._children(node) if child.key == key]
            if len(found) > 1:
                raise Unreadable(f"it has `{key}` twice, and the agent reads only one")
            if not found:
                return None
            node = found[0]
        return node

    def _root(self) -> Node:
        return self._node(None, len(self._bare) - len(self._bare.lstrip(_SPACE)))

    def _children(self, container: Node) -> list[Node]:
        if not isinstance(container.value, dict | list):
            return []
        children, position = [], self._skip(container.value_start + 1)
        while position < container.end - 1:
            node = self._node(None, position)
            if isinstance(container.value, dict):
                member = self._node(node.value, self._skip(node.end))
                node = Node(member.key, member.value, position, member.value_start, member.end)
            children.append(node)
            position = self._skip(node.end)
        return children

    def _node(self, key: str | None, start: int) -> Node:
        value, end = _DECODER.raw_decode(self._bare, start)
        return Node(key, value, start, start, end)

    def _skip(self, position: int) -> int:
        between = _BETWEEN.match(self._bare, position)
        return between.end() if between else position

    def _splice(self, start: int, end: int, text: str) -> None:
        # What we write holds no comment, so both texts take the same change.
        self.text = self.text[:start] + text + self.text[end:]
        self._bare = self._bare[:start] + text + self._bare[end:]

"""Adds and removes our row in DeepSeek Harness's list of patches, which is YAML and often written as JSON."""

import json
import re
from collections.abc import Iterator

import yaml

from modgate_adapter.hosts.wiring import Item
from modgate_adapter.install.documents import Empties, Unreadable, is_ours, line_ending


class YamlDocument:
    """The text is only composed, never constructed, so the harness's own tags such as `!!js` need no meaning here."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._newline = "\r" if "\r" in text and "\n" not in text else line_ending(text)
        self._root()

    def hold(self, items: tuple[Item, ...], empties: Empties) -> None:
        """A row that names our loader stays as it is, since its `config` is the user's."""
        names = [row["name"] for item in items for row in item.value["insert"]]
        while stale := next((found for found in self._rows() if _member(found[0], "name").value not in names), None):
            self._remove(*stale[1:], empties)
        if not any(self._rows()):
            for item in items:
                self._add(json.dumps(item.value, ensure_ascii=False), empties)
        self._root()

    def _rows(self) -> Iterator[tuple[yaml.Node, yaml.SequenceNode, yaml.Node]]:
        """Each row of ours, with a list and the element of it that must go for the row to go."""
        if (root := self._root()) is None:
            return
        for patch in root.value:
            if isinstance(rows := _member(patch, "insert"), yaml.SequenceNode):
                for row in rows.value:
                    if is_ours(str(_member(row, "name").value)):
                        yield (row, rows, row) if len(rows.value) > 1 else (row, root, patch)

    def _add(self, patch: str, empties: Empties) -> None:
        root = self._root()
        if root and root.flow_style:
            at = _end(root.value[-1]) if root.value else root.start_mark.index + 1
            self.text = self.text[:at] + (", " if root.value else "") + patch + self.text[at:]
            return
        if root is None:
            empties.setdefault("", "")
        body = re.sub(rf"{self._newline}(?:\.\.\.\s*)?\Z", "", self.text, count=1)
        lead, tail = (self._newline, self.text[len(body) :]) if self.text else ("", self._newline)
        self.text = body + lead + " " * (root.start_mark.column if root else 0) + f"- {patch}" + tail

    def _remove(self, container: yaml.SequenceNode, node: yaml.Node, empties: Empties) -> None:
        start, end = node.start_mark.index, _end(node)
        index = container.value.index(node)
        if not container.flow_style:
            start = len(self.text[: self.text.rfind("-", 0, start)].rstrip(" ").removesuffix(self._newline))
        elif index:
            start = self.text.rfind(",", 0, start)
        elif comma := re.compile(r"\s*,\s*").match(self.text, end):
            end = comma.end()
        self.text = self.text[:start] + self.text[end:]
        if self._root() is None and empties.pop("", None) is None:
            self.text = f"{self.text.rstrip()}{self._newline}[]{self._newline}".lstrip()

    def _root(self) -> yaml.SequenceNode | None:
        try:
            root = yaml.compose(self.text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise Unreadable(f"it is not valid YAML at line {line}: {error.problem}") from None
        except (yaml.YAMLError, RecursionError):
            raise Unreadable("it is nested too deeply, or holds a control character") from None
        if root is None or (isinstance(root, yaml.ScalarNode) and not root.value):
            return None
        if not isinstance(root, yaml.SequenceNode):
            raise Unreadable("it must hold a YAML list")
        return root


def _member(node: yaml.Node, key: str) -> yaml.Node:
    members = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((value for name, value in members if name.value == key), yaml.ScalarNode("", ""))


def _end(node: yaml.Node) -> int:
    """A block's own end mark lies past the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)

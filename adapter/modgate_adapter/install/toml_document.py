"""Adds and removes entries in TOML text. Each entry is one table at the end, so that no other line changes."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

import tomlkit

from modgate_adapter.hosts.wiring import Item
from modgate_adapter.install.documents import Empties, Unreadable, is_ours, line_ending

_HEADER = re.compile(r"^[ \t]*\[\[?([\w.-]+?)\]\]?[ \t]*(?:#.*)?\r?$|^[ \t]*\[.*\][ \t]*(?:#.*)?\r?$", re.MULTILINE)
_TAIL = re.compile(r"(?:\r?\n[ \t]*(?:#[^\r\n]*)?)*\Z")


class TomlDocument:
    def __init__(self, text: str) -> None:
        self.text = text
        self._newline = line_ending(text)
        self._read("it is not valid TOML")

    def hold(self, items: tuple[Item, ...], empties: Empties) -> None:
        wanted = list(items)
        for item, start, end in reversed(list(self._tables())):
            if item in wanted:
                wanted.remove(item)
            else:
                before = self.text[:start].removesuffix(self._newline).removesuffix(self._newline)
                self.text = before + self.text[end:]
        for item in wanted:
            self._append(self._spelled(item))
        self._read("it defines a table of ours in a way that cannot be added to")

    def require(self, item: Item, empties: Empties) -> None:
        (table,), line = item.parent, self._needed_line(item)
        held = tomllib.loads(self.text).get(table)
        if isinstance(held, dict) and item.key in held:
            return
        if header := next((found for found in _HEADER.finditer(self.text) if found[1] == table), None):
            end = header.start() + len(header[0].rstrip("\r"))
            self.text = self.text[:end] + line + self.text[end:]
        else:
            self._append(f"[{table}]{line}")
            empties[table] = ""

    def release(self, item: Item, empties: Empties) -> None:
        (table,) = item.parent
        self.text = self.text.replace(self._needed_line(item), "")
        if empties.pop(table, None) is not None and tomllib.loads(self.text).get(table) == {}:
            self.text = re.sub(rf"(?:\r?\n){{0,2}}^\[{table}\]", "", self.text, flags=re.MULTILINE)

    def _needed_line(self, item: Item) -> str:
        return f"{self._newline}{item.key} = {_inline(item.value)} # For modgate."

    def _append(self, table: str) -> None:
        body = self.text.rstrip("\r\n")
        lead, tail = (self._newline * 2, self.text[len(body) :]) if body else ("", self._newline)
        self.text = body + lead + table + tail

    def _tables(self) -> Iterator[tuple[Item, int, int]]:
        """Each table of ours, with its span. A sub-table goes with it, and the comments after it do not."""
        headers = list(_HEADER.finditer(self.text))
        for index, header in enumerate(headers):
            keys = tuple((header[1] or "").split("."))
            if len(keys) != 2 or not (keys[0] == "hooks" or keys[1] == "modgate"):
                continue
            others = (later for later in headers[index + 1 :] if not (later[1] or "").startswith(f"{header[1]}."))
            following = next(others, None)
            source = _TAIL.sub("", self.text[header.start() : following.start() if following else None])
            try:
                value = tomllib.loads(source)[keys[0]][keys[1]]
            except tomllib.TOMLDecodeError:
                continue  # A line within a string, which only looks like a header.
            if is_ours(value):
                item = Item(keys, value[0]) if isinstance(value, list) else Item(keys[:1], value, keys[1])
                yield item, header.start(), header.start() + len(source)

    def _spelled(self, item: Item) -> str:
        path = ".".join(item.parent)
        header = f"[[{path}]]" if item.key is None else f"[{path}.{item.key}]"
        return self._newline.join([header, *(f"{key} = {_inline(value)}" for key, value in item.value.items())])

    def _read(self, fault: str) -> None:
        try:
            tomllib.loads(self.text)
        except (ValueError, RecursionError) as error:
            raise Unreadable(f"{fault}: {error}") from None


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_inline(inner)}" for key, inner in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return str(tomlkit.item(value).as_string())

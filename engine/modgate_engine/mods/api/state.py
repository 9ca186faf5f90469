"""`$.state`: values that live as long as the agent session. Any mod reads them; their owner writes."""

from collections import Counter
from collections.abc import Callable

from modgate_engine.mods.errors import Refusal
from modgate_engine.mods.types import (
    Address,
    Object,
    Value,
)
from modgate_engine.mods.values import UNDEFINED, encode

MAX_BYTES = 16 * 2**20


def address_of(ref: Object) -> Address:
    plugin, key, member = ref.get("plugin"), ref.get("key"), ref.get("id")
    if not isinstance(plugin, str) or not isinstance(key, str):
        raise Refusal("takes { plugin, key, id? }")
    return plugin, key, None if member is None or member is UNDEFINED else str(member)


class State:
    def __init__(self, on_write: Callable[[Address], None]) -> None:
        self._on_write = on_write
        self._entries: dict[Address, tuple[Value, int, int]] = {}
        self._bytes: Counter[str] = Counter()

    def read(self, ref: Object) -> tuple[Value, int]:
        """The value and its version, which is 0 until it is written."""
        return self._entries.get(address_of(ref), (UNDEFINED, 0, 0))[:2]

    def write(self, mod: str, ref: Object, value: Value, if_version: Value) -> Object:
        address = address_of(ref)
        if address[0] != mod:
            raise Refusal(f"only {address[0]} may write its state")
        _, version, old_size = self._entries.get(address, (UNDEFINED, 0, 0))
        if if_version is not None and if_version != version:
            return {"isSet": False, "version": version}
        size = len(encode([address, value]))
        if self._bytes[mod] - old_size + size > MAX_BYTES:
            raise Refusal("the mod's state would be larger than 16 MiB")
        self._bytes[mod] += size - old_size
        self._entries[address] = value, version + 1, size
        self._on_write(address)
        return {"isSet": True, "version": version + 1}

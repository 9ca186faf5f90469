"""`$.store`, `$.state`, `$.clock` and `$.env`."""

import asyncio
import time

from pydantic import NonNegativeFloat

from modgate_engine.mods.api.call import Call
from modgate_engine.mods.api.members import member
from modgate_engine.mods.api.state import address_of
from modgate_engine.mods.errors import Refusal
from modgate_engine.mods.types import (
    ModEvent,
    Value,
)
from modgate_engine.mods.values import UNDEFINED

MAX_VARIABLE_CHARACTERS = 2**17
_SHORTEST_PERIOD_MS = 16


@member("store.get")
async def get_stored(call: Call, key: str, is_versioned: bool = False) -> object:
    value, version = await call.session.store.get(call.mod.name, key)
    return {"value": value, "version": version} if is_versioned else value


@member("store.set")
async def set_stored(call: Call, key: str, value: Value, if_version: int | None = None) -> object:
    is_done, version = await call.session.store.put(call.mod.name, key, value, if_version)
    return UNDEFINED if if_version is None else {"isSet": is_done, "version": version}


@member("store.delete")
async def delete_stored(call: Call, key: str, if_version: int | None = None) -> object:
    is_done, version = await call.session.store.put(call.mod.name, key, UNDEFINED, if_version)
    return UNDEFINED if if_version is None else {"isDeleted": is_done, "version": version}


@member("store.keys")
async def stored_keys(call: Call) -> object:
    return await call.session.store.keys(call.mod.name)


@member("state.get", whole=True)
async def get_state(call: Call, e: ModEvent) -> object:
    if call.origin.reads is not None:
        call.origin.reads.add(address_of(e))
    value, version = call.session.state.read(e)
    return {"value": value, "version": version}


@member("state.set", whole=True)
async def set_state(call: Call, e: ModEvent) -> object:
    return call.session.state.write(call.mod.name, e, e.get("value"), e.get("ifVersion"))


@member("clock.now")
async def now(call: Call) -> int:
    return time.time_ns() // 10**6


@member("clock.sleep", "clock.after", "clock.every")
async def wait(call: Call, ms: NonNegativeFloat) -> None:
    """A timer is one such wait after another, and the realm calls back when each ends."""
    await asyncio.sleep(max(ms, _SHORTEST_PERIOD_MS if call.member == "clock.every" else 0) / 1000)


@member("env.get")
async def get_variable(call: Call, name: str) -> object:
    await call.gate("Env", {"name": name, "access": "read"})
    return call.session.env.get(name, UNDEFINED)


@member("env.set")
async def set_variable(call: Call, name: str, value: str | None = None) -> object:
    entry = f"{name}={value or ''}"
    if not name or "=" in name or "\0" in entry or len(entry) > MAX_VARIABLE_CHARACTERS:
        raise Refusal("takes a variable's name, and a value of at most 128 KiB")
    await call.gate("Env", {"name": name, "access": "write"})
    if value is None:
        call.session.env.pop(name, None)
    else:
        call.session.env[name] = value
    return {}

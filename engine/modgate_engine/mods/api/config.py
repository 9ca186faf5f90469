"""`$.config`. Its rows are the options of the loaded mods, and the agent's own settings if it hands them over."""

import asyncio

from modgate_engine.mods.api.call import Call
from modgate_engine.mods.api.members import member
from modgate_engine.mods.api.scope import Scope
from modgate_engine.mods.dispatch import tools
from modgate_engine.mods.dispatch.mod import Mod
from modgate_engine.mods.loading.manifest import misfit
from modgate_engine.mods.types import ModEvent, Object, Value
from modgate_engine.mods.values import plain
from modgate_engine.redaction import redact_value

MAX_VALUE_CHARACTERS = 10_000


def before_change(session: Scope, key: Value) -> Object:
    """The `previous` and `provider` of a `config.set`, if the key names a mod's option."""
    option = _options(session).get(str(key))
    return {"previous": redact_value(_value(session, *option)), "provider": _provider(option[0])} if option else {}


@member("config.list")
async def list_rows(call: Call) -> object:
    async def as_it_is(e: ModEvent, _: object) -> Value:
        return e

    session = call.session
    rows = list(await call.ask_host(call.member, {})) if "$.config.list" in session.host.abilities else []
    for key, (mod, name) in _options(session).items():
        field, value = mod.plan.manifest.fields[name], _value(session, mod, name)
        about = {"label": str(field.title or name)} | ({"description": field.description} if field.description else {})
        e = {"key": key, **about, "isHidden": False, "provider": _provider(mod)}
        described = plain(await session.dispatch("config.describe", as_it_is, call.origin).run(e))
        if not described.get("isHidden"):
            about |= {part: described[part] for part in ("label", "description") if part in described}
            kind = "choice" if field.options else field.type if field.type in ("boolean", "number") else "text"
            row = {"key": key, **about, "kind": kind, "value": value if mod is call.mod else redact_value(value)}
            row |= {"provider": _provider(mod), "isLocked": bool(_lock(call, mod, name))}
            rows.append(row | ({"options": field.options} if field.options else {}))
    return rows


@member("config.set", whole=True)
async def set_row(call: Call, e: ModEvent) -> object:
    option, value = _options(call.session).get(str(e.get("key"))), e.get("value")
    if option is None:
        return await call.ask_host(call.member, e, ("Config", tools.arguments_of(e)))
    mod, name = option
    is_long = len(str(value)) > MAX_VALUE_CHARACTERS
    unfit = "is too long" if is_long else misfit(mod.plan.manifest.fields[name], value)
    if why := _lock(call, mod, name) or unfit:
        return {"deny": f"{e['key']} {why}."}
    await call.gate("Config", {"key": e["key"], "value": value})
    # The mod is reloaded for its new options, which must not cut the saving short.
    await asyncio.shield(call.session.save_option(mod.name, name, value))
    return {"value": value}


def _options(session: Scope) -> dict[str, tuple[Mod, str]]:
    """Each row's mod and field, by key. A sensitive option has no row."""
    return {
        f"{mod.name}.{name}": (mod, name)
        for mod in session.links
        if isinstance(mod, Mod)
        for name, field in mod.plan.manifest.fields.items()
        if not field.sensitive
    }


def _value(session: Scope, mod: Mod, name: str) -> Value:
    """As it is set now, although the mod may not have been reloaded with it yet."""
    stored = {} if mod.required else session.settings.options.get(mod.name, {})
    return stored.get(name, mod.plan.options[name])


def _provider(mod: Mod) -> Object:
    return {"plugin": mod.name, "tier": mod.tier}


def _lock(call: Call, mod: Mod, name: str) -> str:
    """Why the calling mod cannot change this option. It could otherwise switch a guard off."""
    if mod is not call.mod:
        return "belongs to another mod"
    if mod.required:
        return "is set by the bundle that requires the mod"
    return "is set in the agent's own settings" if call.session.is_option_fixed(mod.name, name) else ""

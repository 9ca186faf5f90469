"""The mods that one session has loaded, kept in step with its settings and with the folders on disk."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import asdict

from modgate_engine.mods.api.scope import Scope
from modgate_engine.mods.dispatch.chain import Dispatch, Failure
from modgate_engine.mods.dispatch.links import Link, Origin
from modgate_engine.mods.dispatch.mod import Mod, Plan
from modgate_engine.mods.errors import ModError, RequiredModError
from modgate_engine.mods.loading import scan
from modgate_engine.mods.sandbox.catalog import Catalog, ModFolder, Reading
from modgate_engine.mods.spec import support
from modgate_engine.mods.types import (
    TIERS,
    Object,
    Value,
)


class Roster:
    def __init__(self, session: Scope, catalog: Catalog) -> None:
        self.mods: list[Mod] = []
        """In the order of the chain."""
        self.failures: dict[ModFolder, ModError] = {}
        self._session, self._catalog = session, catalog
        self._asked_for: tuple[Sequence[ModFolder], Mapping[str, Object], object] = ((), {}, None)
        self._readings: list[Reading] = []
        self._loaded_from: dict[ModFolder, Mod] = {}
        self._plans: dict[ModFolder, Plan | ModError] = {}

    @property
    def has_loaded(self) -> bool:
        return bool(self._readings)

    @property
    def is_changing_options(self) -> bool:
        """Whether a hook may be under way that has called `$.config.set`. A reload would cut it short."""
        return self._session.settings.options != self._asked_for[1] and any(mod.is_in_hook for mod in self.mods)

    def is_current(self, folders: Sequence[ModFolder]) -> bool:
        asked_for = (tuple(folders), self._session.settings.options, self._catalog.terms)
        return asked_for == self._asked_for and all(reading.is_current for reading in self._readings)

    async def update(self, folders: Sequence[ModFolder], judges: Sequence[Link] = ()) -> None:
        """Load what is new or changed and unload the rest. `judges` hear `plugin.register` besides the earlier mods."""
        asked_for = (tuple(folders), self._session.settings.options, self._catalog.terms)
        readings = [await self._catalog.read(folder.path) for folder in folders]
        plans: dict[ModFolder, Plan | ModError] = {}
        for folder, reading in zip(folders, readings, strict=True):
            plans.setdefault(folder, self._plan(folder, reading, plans))
        failures = {folder: plan for folder, plan in plans.items() if isinstance(plan, ModError)}
        # A mod that did not load is tried again only when something about it changes.
        failures |= {folder: why for folder, why in self.failures.items() if plans.get(folder) == self._plans[folder]}

        by_folder = dict(zip(folders, readings, strict=True))
        fresh = {
            folder: Mod(self._session, plan)
            for folder, plan in plans.items()
            if isinstance(plan, Plan) and folder not in failures and plan not in (mod.plan for mod in self.mods)
        }
        for folder in fresh.keys() & {folder for folder, reading in by_folder.items() if reading.notice}:
            self._session.notes.add(fresh[folder].name, "problem", by_folder[folder].notice)
        try:
            # `register` has no `$`, so it is safe to run before the mod is judged, and all can load at once.
            await asyncio.gather(*(_attempt(mod.load(), folder, mod, failures) for folder, mod in fresh.items()))
            mods = self._swap(plans, fresh, failures, by_folder)
            fresh = {folder: mod for folder, mod in fresh.items() if folder not in failures}
            refused = await self._admit_all(fresh, list(mods.values()), judges)
        except BaseException:
            for mod in fresh.values():
                mod.unload()
            raise
        for folder in refused:
            self._unload(mods.pop(folder), is_replaced=True)
        failures |= refused
        self.mods, self._loaded_from = sorted(mods.values(), key=lambda mod: TIERS.index(mod.tier)), mods
        for folder, why in failures.items():
            if str(why) != str(self.failures.get(folder)):
                fate = "does not load now, so its last good version goes on" if folder in mods else "is skipped"
                self._session.notes.add(folder.path.name, "problem", f"The mod in {folder.path} {fate}. {why}")
        self._asked_for, self._readings, self._plans, self.failures = asked_for, readings, plans, failures

    def _swap(
        self,
        plans: Mapping[ModFolder, Plan | ModError],
        fresh: Mapping[ModFolder, Mod],
        failures: Mapping[ModFolder, ModError],
        readings: Mapping[ModFolder, Reading],
    ) -> dict[ModFolder, Mod]:
        """Choose each folder's mod, and unload the others. After an edit that does not load, the old one stays."""
        mods = {}
        for folder, plan in plans.items():
            if folder not in failures:
                mods[folder] = fresh.get(folder) or next(mod for mod in self.mods if mod.plan == plan)
        for folder in failures.keys() & self._loaded_from.keys():
            last_good = self._loaded_from[folder]
            is_withdrawn = readings[folder].is_barred or folder.required or not folder.path.is_dir()
            if not is_withdrawn and all(mod.name != last_good.name for mod in mods.values()):
                mods[folder] = last_good
        for mod in self.mods:
            if mod not in mods.values():
                self._unload(mod, is_replaced=any(other.name == mod.name for other in fresh.values()))
        self.mods = [mod for mod in self.mods if mod in mods.values()]
        return {folder: mods[folder] for folder in plans if folder in mods}

    def check_required(self) -> None:
        for folder, why in self.failures.items():
            if folder.required:
                raise RequiredModError(f"The required mod {folder.path.name} did not load. {why}")

    def clear(self) -> None:
        for mod in self.mods:
            self._unload(mod, is_replaced=False)
        self.mods, self._loaded_from = [], {}

    def _plan(self, folder: ModFolder, reading: Reading, earlier: dict[ModFolder, Plan | ModError]) -> Plan | ModError:
        if isinstance(reading.mod, ModError):
            return reading.mod
        manifest, sandbox = reading.mod
        if any(isinstance(plan, Plan) and plan.manifest.name == manifest.name for plan in earlier.values()):
            return ModError(f"An earlier mod is also named {manifest.name}. Remove one of them.")
        if folder.tier == "user" and (reason := self._session.host.runs_itself.get(manifest.name)):
            return ModError(reason)
        try:
            # A required mod is its publisher's to configure, not the user's.
            options = manifest.options({} if folder.required else self._session.settings.options.get(manifest.name, {}))
        except ModError as error:
            return ModError(f"{manifest.name}: hooks module did not load: {error}")
        return Plan(manifest, sandbox, options, folder.tier, folder.required)

    async def _admit_all(
        self, fresh: dict[ModFolder, Mod], order: list[Mod], judges: Sequence[Link]
    ) -> dict[ModFolder, ModError]:
        failures: dict[ModFolder, ModError] = {}
        for folder, mod in fresh.items():
            await _attempt(self._admit(mod, order, judges), folder, mod, failures)
        namespaces = {member.split(".")[0] for member in self._session.provided}
        for folder, mod in fresh.items():
            for hook in mod.hooks:
                if (namespace := support.added_namespace(hook.pattern)) and namespace not in namespaces:
                    why = f'on("{hook.pattern}"): there is no such event, and no mod provides $.{namespace}'
                    failures[folder] = ModError(f"{mod.name}: hooks module did not load: {why}")
        return failures

    async def _admit(self, mod: Mod, order: list[Mod], judges: Sequence[Link]) -> None:
        earlier = [link for link in [*order[: order.index(mod)], *judges] if link.hooks_for("plugin.register")]
        if earlier and not mod.required:
            await self._judge(mod, earlier)
        if any(hook.pattern == "engine.create" for hook in mod.hooks):
            await self._extend(mod, [link.name for link in [*order, *judges]])

    async def _judge(self, mod: Mod, judges: Sequence[Link]) -> None:
        async def allow(*_: object) -> Value:
            return {"allow": True}

        manifest = mod.plan.manifest
        uses = asdict((await asyncio.to_thread(scan.scan, mod.plan.sandbox.sources, mod.name)).uses)
        e = {"name": mod.name, "tier": mod.tier, "root": str(manifest.root), "provenance": str(manifest.root)}
        e |= {"version": manifest.version} if manifest.version else {}
        judging = self._session.dispatch("plugin.register", allow, links=judges)
        try:
            verdict = await judging.run(
                {**e, "uses": {key: used for key, used in uses.items() if used or key in ("events", "calls")}}
            )
        except RequiredModError as error:
            raise ModError(f"{mod.name}: could not be judged. {error}") from None
        if isinstance(verdict.get("refuse"), str):
            by = judging.answered_by[0].name
            raise ModError(f"{mod.name}: refused by {by}: {verdict['refuse']}")

    async def _extend(self, mod: Mod, names: list[str]) -> None:
        async def nothing_added(*_: object) -> Value:
            return {"members": []}

        def fail(failure: Failure) -> None:
            raise ModError(str(failure))

        creating = Dispatch("engine.create", [mod], nothing_added, Origin(), self._session.settings, fail)
        created = await creating.run({"plugins": names})
        for noun in created.get("withheld", ()):
            if mod.tier != "prepend":
                raise ModError(f"{mod.name}: it replaced or withheld $.{noun}, which a {mod.tier} mod may not do")
            self._session.withheld[noun] = mod
        for member in created["members"]:
            if not support.added_namespace(member) or self._session.provided.setdefault(member, mod) is not mod:
                raise ModError(f"{mod.name}: it replaces $.{member}, which is taken")

    def _unload(self, mod: Mod, is_replaced: bool) -> None:
        mod.unload()
        self._session.forget(mod, is_replaced)


async def _attempt(step: Awaitable[None], folder: ModFolder, mod: Mod, failures: dict[ModFolder, ModError]) -> None:
    try:
        await step
    except ModError as error:
        failures[folder] = error
        mod.unload()

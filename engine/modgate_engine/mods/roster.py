"""The mods that one session has loaded, kept in step with its settings and with the folders on disk."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from modgate_engine.mods import scan, support
from modgate_engine.mods.catalog import Catalog, ModFolder, Reading
from modgate_engine.mods.chain import Dispatch, Failure
from modgate_engine.mods.errors import ModError, RequiredModError
from modgate_engine.mods.links import TIERS, Link, Origin
from modgate_engine.mods.mod import Mod, Plan

if TYPE_CHECKING:
    from modgate_engine.mods.session import ModSession


class Roster:
    def __init__(self, session: "ModSession", catalog: Catalog) -> None:
        self.mods: list[Mod] = []
        """In the order of the chain."""
        self.provided: dict[str, Mod] = {}
        """The members that mods have added to `$`."""
        self.failures: dict[ModFolder, ModError] = {}
        self._session, self._catalog = session, catalog
        self._asked_for: tuple[Sequence[ModFolder], Any] = ((), {})
        self._readings: list[Reading] = []
        self._plans: dict[ModFolder, Plan | ModError] = {}

    @property
    def has_loaded(self) -> bool:
        return bool(self._readings)

    def is_current(self, folders: Sequence[ModFolder]) -> bool:
        asked_for = (tuple(folders), self._session.settings.options)
        return asked_for == self._asked_for and all(reading.is_current for reading in self._readings)

    async def update(self, folders: Sequence[ModFolder], judges: Sequence[Link] = ()) -> None:
        """Load what is new or changed and unload the rest. `judges` hear `plugin.register` besides the earlier mods."""
        asked_for = (tuple(folders), self._session.settings.options)
        readings = [await self._catalog.read(folder.path) for folder in folders]
        plans: dict[ModFolder, Plan | ModError] = {}
        for folder, reading in zip(folders, readings, strict=True):
            plans.setdefault(folder, self._plan(folder, reading, plans))
        failures = {folder: plan for folder, plan in plans.items() if isinstance(plan, ModError)}
        # A mod that did not load is tried again only when something about it changes.
        failures |= {folder: why for folder, why in self.failures.items() if plans.get(folder) == self._plans[folder]}

        wanted = {folder: plan for folder, plan in plans.items() if isinstance(plan, Plan) and folder not in failures}
        mods = {
            folder: next((mod for mod in self.mods if mod.plan == plan), None) or Mod(self._session, plan)
            for folder, plan in wanted.items()
        }
        fresh = {folder: mod for folder, mod in mods.items() if mod not in self.mods}
        for mod in self.mods:
            if mod not in mods.values():
                self._unload(mod, is_replaced=any(other.name == mod.name for other in fresh.values()))
        self.mods = [mod for mod in self.mods if mod in mods.values()]
        try:
            failures |= await self._load(fresh, list(mods.values()), judges)
        except BaseException:
            for mod in fresh.values():
                mod.unload()
            raise
        for folder in failures.keys() & mods.keys():
            self._unload(mods.pop(folder), is_replaced=True)
        self.mods = sorted(mods.values(), key=lambda mod: TIERS.index(mod.tier))
        for folder, why in failures.items():
            if str(why) != str(self.failures.get(folder)):
                self._session.note(folder.path.name, "problem", f"The mod in {folder.path} is skipped. {why}")
        self._asked_for, self._readings, self._plans, self.failures = asked_for, readings, plans, failures

    def check_required(self) -> None:
        for folder, why in self.failures.items():
            if folder.required:
                raise RequiredModError(f"The required mod {folder.path.name} did not load. {why}")

    def clear(self) -> None:
        for mod in self.mods:
            self._unload(mod, is_replaced=False)
        self.mods = []

    def _plan(self, folder: ModFolder, reading: Reading, earlier: dict[ModFolder, Plan | ModError]) -> Plan | ModError:
        if isinstance(reading.mod, ModError):
            return reading.mod
        manifest, sandbox = reading.mod
        if any(isinstance(plan, Plan) and plan.manifest.name == manifest.name for plan in earlier.values()):
            return ModError(f"An earlier mod is also named {manifest.name}. Remove one of them.")
        try:
            # A required mod is its publisher's to configure, not the user's.
            options = manifest.options({} if folder.required else self._session.settings.options.get(manifest.name, {}))
        except ModError as error:
            return ModError(f"{manifest.name}: hooks module did not load: {error}")
        return Plan(manifest, sandbox, options, folder.tier, folder.required)

    async def _load(
        self, fresh: dict[ModFolder, Mod], order: list[Mod], judges: Sequence[Link]
    ) -> dict[ModFolder, ModError]:
        failures: dict[ModFolder, ModError] = {}

        async def attempt(folder: ModFolder, step: Any) -> None:
            try:
                await step
            except ModError as error:
                failures[folder] = error
                fresh[folder].unload()

        # `register` has no `$`, so it is safe to run before the mod is judged, and all can load at once.
        await asyncio.gather(*(attempt(folder, mod.load()) for folder, mod in fresh.items()))
        for folder, mod in fresh.items():
            if folder not in failures:
                await attempt(folder, self._admit(mod, order, judges))
        namespaces = {member.split(".")[0] for member in self.provided}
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
        async def allow(*_: object) -> Any:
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
        async def nothing_added(*_: object) -> Any:
            return {"members": []}

        def fail(failure: Failure) -> None:
            raise ModError(str(failure))

        creating = Dispatch("engine.create", [mod], nothing_added, Origin(), self._session.settings, fail)
        for member in (await creating.run({"plugins": names}))["members"]:
            if not support.added_namespace(member) or self.provided.setdefault(member, mod) is not mod:
                raise ModError(f"{mod.name}: it replaces $.{member}, which is taken")

    def _unload(self, mod: Mod, is_replaced: bool) -> None:
        mod.unload()
        self.provided = {member: provider for member, provider in self.provided.items() if provider is not mod}
        self._session.forget(mod.name, is_replaced)

"""The part of a session that the members of `$` act on."""

import asyncio
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Mapping

from modgate_engine.decisions import Decision
from modgate_engine.events import Event, ModCall
from modgate_engine.mods.api.registry import Registry
from modgate_engine.mods.api.state import State
from modgate_engine.mods.api.store import Store
from modgate_engine.mods.dispatch.budget import Stopwatch
from modgate_engine.mods.dispatch.host import Host
from modgate_engine.mods.dispatch.links import Link
from modgate_engine.mods.dispatch.mod import Mod, Owner
from modgate_engine.mods.dispatch.notes import Note
from modgate_engine.mods.errors import Refusal
from modgate_engine.mods.screen.screen import Screen
from modgate_engine.mods.settings import ModSettings
from modgate_engine.mods.spec.steering import Change
from modgate_engine.mods.types import (
    Address,
    Object,
    Value,
)
from modgate_engine.mods.values import plain
from modgate_engine.redaction import mask_secrets

MESSAGE = "Message"
"""The tool that the gate sees when a mod tells the model something. Its one argument is the `prompt`."""

Decide = Callable[[Event], Awaitable[Decision]]
"""Decides and records one effect of a mod. Only `pass` lets it happen, so ask the person before you return."""


class Scope(Owner):
    def __init__(
        self, id: str, host: Host, cwd: str, env: Mapping[str, str], settings: ModSettings, decide: Decide, store: Store
    ) -> None:
        super().__init__(settings)
        self.id, self.host, self.cwd, self.root = id, host, cwd, cwd
        self.decide, self.store = decide, store
        self.first_env = dict(env)
        self.env = dict(env)
        """The agent's variables, as mods have changed them."""
        self.screen = Screen(self)
        self.state = State(self.state_written)
        self.registry = Registry(lambda: self.host.registry_changed())
        self.provided: dict[str, Mod] = {}
        """The members that mods have added to `$`, and the mod that serves each."""
        self.withheld: dict[str, Mod] = {}
        """The namespaces that mods of the prepend tier have taken out of `$`."""
        self.waiting_on_host = Stopwatch()

    @property
    def changed_variables(self) -> dict[str, str | None]:
        """What mods have set with `$.env.set`. None stands for a variable that they removed."""
        before, now = self.first_env, self.env
        return (
            {}
            if now == before
            else {name: now.get(name) for name in {**before, **now} if now.get(name) != before.get(name)}
        )

    @abstractmethod
    async def foresee(self, tool: str, input: Object) -> Decision:
        """What the gate would say to this call by the agent. Nothing is recorded, because nothing is done."""

    @abstractmethod
    async def save_option(self, mod: str, name: str, value: Value) -> None:
        """Keep an option for every session. Raises Refusal."""

    @abstractmethod
    def is_option_fixed(self, mod: str, name: str) -> bool:
        """Whether this session has a value of its own, which a saved one would not replace."""

    def other_session(self, id: str) -> "Scope | None":
        return None

    async def gate(self, mod: Mod, call: str, tool: str, input: Object) -> None:
        """Have one effect of a mod decided and recorded. Raises Refusal unless it passes."""
        event = Event(
            tool,
            plain(input),
            cwd=self.cwd,
            kind="mod",
            host=self.host.name,
            session=self.id,
            stage="effect",
            mod=ModCall(mod.name, call),
        )
        # Deciding one effect at a time keeps a busy mod from building a queue in front of the agent's calls.
        async with mod.turn_at_gate:
            decision = await self.decide(event)
        if decision.effect != "pass":
            stops = [finding for finding in decision.findings if finding.effect != "warn"]
            reasons = " ".join(f"{finding.reason} ({finding.id})" for finding in stops) or "The gate stopped it."
            raise Refusal(reasons if decision.effect == "deny" else f"{reasons} Nobody could be asked to approve it.")

    async def vet(self, link: Link, change: Change) -> None:
        assert isinstance(link, Mod)
        # A secret that a mod passes along is masked on its way to the model, so it is no reason to refuse the text.
        text = await asyncio.to_thread(mask_secrets, change.text)
        try:
            await self.gate(link, change.name, MESSAGE, {"prompt": text})
        except Refusal as refusal:
            self.notes.report(link.name, change.name, f"{link.name}'s {change.name} was left out. {refusal}")
            raise

    def deliver(self, note: Note) -> None:
        self.host.note(note)
        for surface in self.screen.surfaces if note.kind != "status" else ():
            surface.note(note)

    def state_written(self, address: Address) -> None:
        self.screen.state_written(address)

    def client_changed(self, mod: Mod) -> None:
        self.screen.client_changed(mod)

    def forget(self, mod: Mod, is_replaced: bool) -> None:
        """Drop what an unloaded mod has left behind. Its state stays, and so do its panes if it is coming back."""
        self.provided = {member: provider for member, provider in self.provided.items() if provider is not mod}
        self.withheld = {noun: other for noun, other in self.withheld.items() if other is not mod}
        self.registry.forget(mod.name)
        self.screen.forget(mod.name, is_replaced)
        self.notes.forget(mod.name)

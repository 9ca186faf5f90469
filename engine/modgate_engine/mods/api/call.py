"""A `$` call as the function that serves it gets it, with its ways to the gate and to the agent."""

from dataclasses import dataclass

from modgate_engine.mods.api.scope import MESSAGE, Scope
from modgate_engine.mods.dispatch.links import Emit, Origin
from modgate_engine.mods.dispatch.mod import Mod
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.types import (
    ModEvent,
    Object,
    Value,
)
from modgate_engine.mods.values import plain


def message(*texts: str) -> tuple[str, Object]:
    """The effect of telling the model something, as the gate sees it."""
    return MESSAGE, {"prompt": "\n".join(texts)}


@dataclass(frozen=True)
class Call:
    session: Scope
    mod: Mod
    member: str
    origin: Origin
    inside: str = ""
    """The event of the hook that is making the call."""
    emit: Emit | None = None

    async def gate(self, tool: str, input: Object) -> None:
        """Have an effect decided and recorded. Raises Refusal unless it passes."""
        await self.session.gate(self.mod, self.member, tool, input)

    async def ask_host(self, member: str, e: ModEvent, effect: tuple[str, Object] | None = None) -> Value:
        """Have the host serve a member, once the gate has passed its `effect`: a tool and an input.

        Raises Rejection, with the host's name, if the host lacks the ability.
        """
        host = self.session.host
        if f"$.{member}" not in host.abilities:
            # A mod that catches this would seem to work, even a guard that then lets every call by.
            gap = f"{self.mod.name} called $.{member}, which {host.name} cannot serve, so it may not do its job."
            self.session.notes.report(self.mod.name, f"$.{member}", gap)
            raise Rejection(f"{self.mod.name}: $.{self.member}: {host.name} cannot serve $.{member}")
        if effect is not None:
            await self.gate(*effect)
        with self.session.waiting_on_host.running():
            return await host.serve(f"$.{member}", plain(e), self.mod.name)

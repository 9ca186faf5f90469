"""What only an agent can give a mod."""

from collections.abc import Mapping

from modgate_engine.mods.dispatch.notes import Note
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.types import (
    ModEvent,
    Value,
)


class Host:
    """One agent session, as mods reach it. This base class gives nothing; override what the agent has.

    `abilities` holds the names, from `support.TABLE`, of the events that the host raises (`tool.call`) and of the
    members that it serves (`$.tool.call`). A member that needs a host and is not listed rejects with the host's name.
    """

    name: str = "this host"
    abilities: frozenset[str] = frozenset()
    tells_of_subagents = False
    """The session hears each subagent start and end, and so answers `$.agent.list` itself."""
    offers_tools_only = False
    """The session is there to list mods' tools, beside the one that the agent works in."""
    own_commands: frozenset[str] = frozenset()
    """The agent's own commands that are sure to run through `$.command.run`."""
    runs_itself: Mapping[str, str] = {}
    """The mods that the agent loads by itself, which must not run twice, each with what to tell the person."""
    model = effort = ""
    """What the main agent's latest request carried, as far as the host has said."""

    async def serve(self, member: str, e: ModEvent, mod: str) -> Value:
        """Answer a listed member for `mod`, with what the mod's call resolves. Raise `Rejection` to refuse.

        Other mods' hooks have seen `e`, and the gate has passed it where it is an effect. All values are plain JSON.

        - `$.ui.ask`: `{questions: [{question, header, multiSelect, options: [{label}]}]}` gives `{QUESTION: label}`.
        - `$.tool.call`: `{tool, tool_use_id, ...arguments}` gives `{result, text, isError?}`.
        - `$.prompt.submit`: `{text, context?}`. The text is already framed. The answer is ignored.
        - `$.tool.list`, `$.command.list` and `$.command.run` cover the host's own; the engine adds those of mods.
        """
        raise Rejection(f"{self.name} cannot serve {member}")

    async def send_prompt(self, text: str) -> bool:
        """Submit what the person wrote in a surface's input box. Returns whether the agent can take it."""
        return False

    async def offered_models(self) -> list[str]:
        """Those that the session could use instead of its own, the preferred one first."""
        return []

    def server_named(self, name: str) -> str:
        """The agent's name for the MCP server that a mod means. The gate decides the call under that name."""
        return name

    async def prepare_servers(self) -> None:
        """Get ready for `$.mcp.call`, before a mod that makes it starts."""

    async def check_write(self, path: str) -> None:
        """Raise `Refusal` if the agent's own sandbox would not let it change this file."""

    async def confined(self, argv: list[str]) -> list[str]:
        """The command that runs `argv` inside the agent's own sandbox. Raise `Refusal` if there is no way to."""
        return argv

    def note(self, note: Note) -> None:
        """Take a line for the host's log. It must not block."""

    def registry_changed(self) -> None:
        """Hear that the session's `tools` or `commands` changed. It must not block."""

"""What only an agent can give a mod."""

from dataclasses import dataclass
from typing import Any, Literal

from modgate_engine.mods.errors import Rejection

NoteKind = Literal["log", "debug", "toast", "status", "notice", "problem"]


@dataclass(frozen=True)
class Note:
    """One line from or about a mod. `problem` is modgate's own report, such as a skipped hook.

    The text holds no control character but newline and tab.
    """

    mod: str
    kind: NoteKind
    text: str
    timeout_ms: int = 4000


class Host:
    """One agent session, as mods reach it. This base class gives nothing; override what the agent has.

    `abilities` holds the names, from `support.TABLE`, of the events that the host raises (`tool.call`) and of the
    members that it serves (`$.tool.call`). A member that needs a host and is not listed rejects with the host's name.
    """

    name: str = "this host"
    abilities: frozenset[str] = frozenset()
    tells_of_subagents = False
    """The session hears each subagent start and end, and so answers `$.agent.list` itself."""
    model = effort = ""
    """What the main agent's latest request carried, as far as the host has said."""

    async def serve(self, member: str, e: dict[str, Any], mod: str) -> Any:
        """Answer a listed member for `mod`, with what the mod's call resolves. Raise `Rejection` to refuse.

        Other mods' hooks have seen `e`, and the gate has passed it where it is an effect. All values are plain JSON.

        - `$.ui.ask`: `{questions: [{question, header, multiSelect, options: [{label}]}]}` gives `{QUESTION: label}`.
        - `$.tool.call`: `{tool, tool_use_id, ...arguments}` gives `{result, text, isError?}`.
        - `$.prompt.submit`: `{text, context?}`. The text is already framed. The answer is ignored.
        - `$.tool.list`, `$.command.list` and `$.command.run` cover the host's own; the engine adds those of mods.
        """
        raise Rejection(f"{self.name} cannot serve {member}")

    def note(self, note: Note) -> None:
        """Take a line for the host's log. It must not block."""

    def registry_changed(self) -> None:
        """Hear that the session's `tools` or `commands` changed. It must not block."""

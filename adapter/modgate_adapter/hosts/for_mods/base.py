"""The shape of what an agent gives mods, and helpers for reading its transcript."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from modgate_adapter.hosts.base import Host
from modgate_adapter.hosts.for_mods.skill_files import Skill
from modgate_adapter.hosts.transcripts import Row, Transcript
from modgate_adapter.hosts.wiring import Item

Variables = Mapping[str, str]

CLAUDE_ALIASES = ("haiku", "sonnet", "opus", "inherit")
"""Claude Code's short names for models, which mods use."""


@dataclass(frozen=True)
class OwnMod:
    """A mod that the agent loads by itself, outside modgate's sandbox and gate."""

    name: str
    root: Path
    switch: tuple[Path, Item] | str
    """The entry in one of the agent's JSON files that switches it off there, or else what a person must do."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The values that the user has given it in the agent's settings."""


@dataclass(frozen=True)
class McpServer:
    """A server in the user's own settings: a command to start, or a URL."""

    argv: list[str]
    env: dict[str, str]
    url: str
    headers: dict[str, str]


class Remote(ABC):
    """A session of an agent with hooks, through a server of the agent's. Each method raises Refusal."""

    @abstractmethod
    async def is_idle(self) -> bool: ...

    @abstractmethod
    async def await_idle(self) -> None: ...

    @abstractmethod
    async def submit(self, text: str) -> None:
        """Send a prompt, as the person would."""

    @abstractmethod
    async def interrupt(self) -> None: ...

    @abstractmethod
    async def rename(self, name: str) -> None: ...

    @abstractmethod
    async def choose(self, setting: str, value: str) -> None:
        """Set the `model` or the `effort` of the session's later turns."""

    @abstractmethod
    async def compact(self, instructions: str) -> bool:
        """Returns once that has ended, with whether it succeeded."""


@dataclass(frozen=True)
class Catalogue:
    """How to learn which models an agent offers."""

    argv: tuple[str, ...]
    read: Callable[[str], list[str]]
    """Gives the names in the command's output, the preferred one first."""


@dataclass(frozen=True, kw_only=True)
class ForMods:
    """The defaults are those of an agent that gives nothing more."""

    read_row: Callable[[Transcript, Row], None] | None = None
    """Takes in one line of the agent's transcript."""
    has_rate_limits: bool = False
    has_cost: bool = False
    status_figures: Callable[[Path, str], Row] = lambda state, session: {}
    """The `rateLimits` and the `window` that the agent has given to its status line in a session."""
    status_obstacle: Callable[[Variables, Path, Path], str] = lambda env, home, project: ""
    """What the person must do before `status_figures` has any."""
    tool_names: frozenset[str] | None = None
    """The tools that mods hear, by Claude Code's names, where those are not the ones that the gate sees."""
    knows_claude_aliases: bool = False
    """Whether a subagent's model may be one of `CLAUDE_ALIASES`."""
    model_families: Mapping[str, str] = field(default_factory=dict)
    """For each of Claude's aliases, a word in the names of the agent's models that are most like it."""
    catalogue: Catalogue | None = None
    remote: Callable[[Variables, Path, str], Remote] | None = None
    """Takes the session's id."""
    own_commands: frozenset[str] = frozenset()
    """Those of Claude Code's commands that a mod can run in this agent."""
    shown_as: Mapping[str, Callable[[Mapping[str, Any]], tuple[str, Row]]] = field(default_factory=dict)
    """Tools whose arguments differ from those of Claude Code's like. Each gives that tool and its arguments."""
    skill_folders: Callable[[Variables, Path, Path], list[tuple[Path, str]]] | None = None
    """Where an agent finds the skills that a prompt names as `$NAME`, and that its model reads through the shell."""
    skill_in: Callable[[str], Skill | None] = lambda message: None
    """The skill in a message or a tool's result, for an agent that hands skills to its model."""
    message_tools: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The tools that send another agent a message, each with its arguments for the recipient and the text."""
    hides_exit_status: bool = False
    """The hook after a shell command does not say whether that failed. The transcript does."""
    plugin_gives: frozenset[str] = frozenset()
    """The further events and members of modgate's plugin for the agent, if that speaks the session protocol."""
    settings_files: Callable[[Variables, Path, Path], Mapping[str, Path]] = lambda env, home, project: {}
    """The files that `$.settings.read` reads, by the name of their source. A later one wins."""
    own_mods: Callable[[Variables, Path, Path], list[OwnMod]] = lambda env, home, project: []
    stored_values: Callable[[Variables, Path, str], Mapping[str, Any]] = lambda env, home, mod: {}
    """What the agent keeps in a mod's `$.store`."""
    mcp_servers: Callable[[Variables, Path], Mapping[str, McpServer]] | None = None
    """A project's servers are left out, because only the agent knows whether the user has approved them."""
    model_command: Callable[[Variables, Path, str], list[str]] | None = None
    """Given a mod's name for a model, the command that answers the prompt on its input, and has no tools."""
    is_interactive: Callable[[Variables], bool] = lambda env: True
    is_task_notice: Callable[[str], bool] = lambda prompt: False
    """Whether a prompt is the agent's own notice that a background task has ended."""


def mcp_servers_in(table: Any, headers_key: str) -> dict[str, McpServer]:
    def server(entry: Mapping[str, Any]) -> McpServer:
        argv = [entry["command"], *entry.get("args", ())] if entry.get("command") else []
        return McpServer(argv, entry.get("env") or {}, entry.get("url", ""), entry.get(headers_key) or {})

    entries = table.items() if isinstance(table, dict) else ()
    return {name: server(entry) for name, entry in entries if isinstance(entry, dict) and entry.get("enabled", True)}


def counted_tokens(sent: int, cached: int, received: int) -> Row:
    """Mods expect cached tokens to be counted apart from the input, whereas most agents count them within it."""
    return {"input_tokens": sent - cached, "cache_read_input_tokens": cached, "output_tokens": received}


def neutral_call(host: Host, tool: str, arguments: Row) -> tuple[str, Mapping[str, object]]:
    event = host.read_call(tool, arguments, "/")
    return event.tool, event.input

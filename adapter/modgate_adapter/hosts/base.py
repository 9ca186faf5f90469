"""The shape that every host has, and the neutral hook and answer that it translates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from modgate_adapter.hosts.payloads import Payload
from modgate_adapter.hosts.tools import Tools, in_workdir
from modgate_adapter.hosts.wiring import Setup
from modgate_engine.decisions import Effect
from modgate_engine.errors import InputError
from modgate_engine.events import Event

Moment = Literal["session_start", "prompt", "before_tool", "after_tool", "stop", "session_end", "other"]
BLOCKING: tuple[Moment, ...] = ("prompt", "before_tool")
"""The moments at which a failure blocks. A blocked stop would make the agent loop."""

HOST_TIMEOUT_SECONDS = 300
"""What `install` asks of each host: above the mods' budgets, and time for a person to answer."""
CALL_SECONDS = HOST_TIMEOUT_SECONDS - 10

ABILITIES = {
    "deny": "Deny a call",
    "ask": "Ask the user",
    "warn": "Show the user a warning",
    "rewrite input": "Rewrite a call",
    "rewrite result": "Rewrite or mask a result",
    "block prompt": "Drop a prompt",
    "rewrite prompt": "Rewrite a prompt",
    "context": "Add context for the model",
    "continue": "Send the agent on after a stop",
    "halt": "End the turn",
}


@dataclass(frozen=True, kw_only=True)
class Hook:
    """One hook call in neutral terms."""

    moment: Moment
    name: str
    """The host's own name for the event."""
    payload: Mapping[str, Any]
    """As the host sent it."""
    event: Event
    """The tool call or the prompt. At other moments it holds only the host, the session and the folder."""
    tool_name: str = ""
    """The host's own name for the tool."""
    result: Any = None
    """After a tool: its result, as `tools.result_of` shapes it. A failed tool's is its error text."""
    failed: bool = False
    text: str = ""
    """At a stop: the model's last message. At the end of a session: the reason."""
    agent_id: str = ""
    transcript: str = ""

    @property
    def milliseconds(self) -> int | None:
        """After a tool: how long it ran, if the host says."""
        took = self.payload.get("duration_ms")
        return took if isinstance(took, int) and 0 <= took < 10**10 else None

    @property
    def effort(self) -> str:
        match self.payload.get("effort"):
            case {"level": str(level)}:
                return level
        return ""


@dataclass(kw_only=True)
class Answer:
    """What to tell the host. The default is no objection."""

    effect: Effect = "pass"
    reason: str = ""
    input: Mapping[str, Any] | None = None
    """The call's input, or `{"prompt": text}`, rewritten."""
    result: Any = None
    """The tool's result, rewritten, in the shape of `Hook.result` or as text."""
    context: list[str] = field(default_factory=list)
    """For the model."""
    notices: list[str] = field(default_factory=list)
    """For the user."""
    halt: str = ""
    """Why the agent's turn ends here."""
    decision: str = field(default="", compare=False)
    """The id of the gate's record of this call."""


@dataclass(frozen=True, kw_only=True)
class Host:
    name: str
    title: str
    tried: str
    """The version that the tests run. Empty for a host that is built from its documentation alone."""
    moments: Mapping[str, Moment]
    """By the host's own event names."""
    abilities: frozenset[str]
    """Keys of `ABILITIES`."""
    tools: Tools
    decode: Callable[[Payload, str], Hook]
    """From a payload and the event's name, which is empty unless the entry gives one. Raises InputError."""
    encode: Callable[[Hook, Answer], Mapping[str, Any]]
    setup: Setup
    gaps: tuple[str, ...]
    """Where the host itself lets a call through, or hides something from us."""
    folder_chosen_at: Literal["start", "prompt", "every call"] = "every call"
    """When a payload's folder is the one that a person chose. At other times the model may have moved it."""
    sends_workdir_as_cwd: bool = False
    prompt_takes_context: bool = True
    merges_rewrites: bool = False
    """Whether an argument that a rewrite leaves out keeps its old value."""
    shows_rewrites: bool = False
    """Whether the model later sees a rewritten call in place of its own."""
    refusal: Callable[[str], Mapping[str, Any]] | None = None
    """What to print beside a failure's exit status, for a host that would not show standard error."""

    def read_call(self, name: str, arguments: Mapping[str, Any], cwd: str) -> Event:
        """A call of one of the host's own tools, in neutral terms. Raises InputError."""
        return self.tools.read(Event(host=self.name, cwd=cwd), name, arguments)

    def rewritten(self, hook: Hook, new_input: Mapping[str, Any]) -> Event:
        """The event that would really run if `new_input` were encoded. Raises InputError if the host cannot take it."""
        if hook.moment == "prompt":
            return replace(hook.event, input=new_input, stage="rewrite")
        if self.merges_rewrites:
            new_input = {**hook.event.input, **new_input}
        event = self.tools.read(hook.event, hook.tool_name, self.tools.native_input(hook.tool_name, new_input))
        if self.sends_workdir_as_cwd and event.tool == "Bash" and "workdir" in hook.event.input:
            event = in_workdir(event, hook.event.input["workdir"])
        for key, value in new_input.items():
            if value != hook.event.input.get(key) and value != event.input.get(key):
                raise InputError(f"{self.title}'s {hook.tool_name} cannot take a rewritten `{key}`")
        return replace(event, stage="rewrite")

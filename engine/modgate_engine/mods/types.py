"""Names for the data that passes between an agent, the engine and a mod."""

from typing import Any, Literal, NotRequired, TypedDict

Value = Any
"""A JavaScript value: JSON, or a `values.Special`. A mod may send anything, so its shape is checked at run time."""

Object = dict[str, Value]
"""A JavaScript object whose keys the mod or the agent chooses, such as a tool's arguments."""

ModEvent = dict[str, Value]
"""The `e` that a hook receives. The thing that the gate decides is `modgate_engine.events.Event`."""

Result = dict[str, Value]
"""What a hook returns. `shapes.EVENTS` says which keys each event's result may have."""

Tier = Literal["prepend", "user", "append", "builtin"]
TIERS = ("prepend", "user", "append", "builtin", "core")
"""The parts of a chain, outermost first."""

Address = tuple[str, str, str | None]
"""Names a value of `$.state` by its mod, its key and its id."""


class TraceEntry(TypedDict):
    """One row of `next.trace`."""

    index: int
    plugin: str
    tier: Tier
    event: str
    outcome: str
    ms: float
    received: Value
    returned: Value


class AskedOption(TypedDict):
    label: str
    description: str


class AskedQuestion(TypedDict):
    """A question that a mod puts to the user."""

    question: str
    header: str
    multiSelect: bool
    options: list[AskedOption]


class Subagent(TypedDict):
    """One row of `$.agent.list`."""

    id: str
    type: str
    status: str
    model: NotRequired[str]
    effort: NotRequired[str]


class FinishedProcess(TypedDict):
    """What `$.process.run` resolves."""

    exitCode: int
    stdout: str
    stderr: str
    isStdoutTruncated: bool
    isStderrTruncated: bool

"""What a plugin may send in the session protocol. `docs/session-protocol.md` describes it."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator
from pydantic.alias_generators import to_camel

from modgate_adapter.hosts.payloads import MAX_NAME_LENGTH
from modgate_adapter.transport.link import VERSION
from modgate_engine.mods.settings import ModSettings

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00]*$")]
Folder = Annotated[str, Field(max_length=MAX_NAME_LENGTH, pattern=r"^/[^\x00]*$")]
Id = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]


class _Params(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, defer_build=True)


class PluginSettings(_Params):
    """The part of `[mods]` that a plugin's own configuration may add to."""

    plugin_dirs: list[Folder] = []
    options: dict[str, dict[str, Any]] = {}
    hook_timeout_ms: PositiveInt = 1
    catch_timeout_ms: PositiveInt = 1
    process_timeout_ms: PositiveInt = 1
    tool_aliases: dict[str, str] = {}
    band_rows: PositiveInt = 1
    band_columns: PositiveInt = 1

    def as_mod_settings(self) -> ModSettings:
        return ModSettings.model_validate(self.model_dump(exclude_unset=True)).resolved(Path("/"))


class InSession(_Params):
    session: Name


class Open(InSession):
    version: int
    host: Annotated[Name, Field(max_length=64)]
    cwd: Folder
    project: Folder | None = None
    env: dict[str, str] = {}
    interactive: bool = False
    source: str = "startup"
    abilities: frozenset[str] = frozenset()
    can_approve: bool = False
    tools_only: bool = False
    tool_names: dict[str, str] = {}
    settings: PluginSettings | None = None

    @field_validator("version")
    @classmethod
    def _is_spoken(cls, version: int) -> int:
        if version != VERSION:
            raise ValueError(f"this modgate speaks version {VERSION}; upgrade it or the plugin")
        return version


class FromAgent(InSession):
    agent_id: Id = ""
    cwd: Folder | None = None


class Call(FromAgent):
    tool: Name
    input: dict[str, Any]
    call_id: Id = ""


class Text(FromAgent):
    text: str = ""


class Step(FromAgent):
    step_id: Name
    model: str
    effort: str = ""
    index: int
    message_count: int = 0


class Named(_Params):
    name: str
    text: str


class Compose(FromAgent):
    model: str = ""
    sections: list[Named] = []
    tools: list[Named] = []
    """Each one's `text` is its description."""


class Attachment(Text):
    type: Name


class Compact(FromAgent):
    trigger: Literal["manual", "auto", "plugin"]
    messages: list[dict[str, Any]] = []
    instructions: str = ""


class TurnStop(Text):
    has_continued: bool = False


class TurnComplete(Text):
    reason: Literal["answer", "aborted", "refusal", "error"] = "answer"
    usage: dict[str, Any] | None = None


class Command(FromAgent):
    command: Name
    args: str = ""


class Raise(FromAgent):
    event: Name
    e: dict[str, Any] = {}


class End(InSession):
    reason: str = "other"


class Ran(_Params):
    """A plugin's answer to `tool.run`."""

    text: str = ""
    result: Any = None
    is_error: bool = False

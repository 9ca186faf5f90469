"""A tool's result in the shape that Claude Code gives mods, and the text in it."""

from dataclasses import dataclass, field
from typing import Any

from modgate_adapter.hosts.tools import result_of, result_text
from modgate_engine.events import Event

_TAGS = ("type", "mode", "status")
"""Keys whose strings say what shape a result has, so that a host refuses it without them."""


@dataclass(kw_only=True)
class Outcome:
    """What the chain made of one tool call."""

    result: Any = None
    is_error: bool = False
    is_changed: bool = False
    """The result is not the one that the tool gave."""
    deny: str | None = None
    context: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return text_of(self.result) if self.deny is None else self.deny


def success(result: Any) -> dict[str, Any]:
    """What `next` resolves after a tool ran."""
    return {"result": result, "text": text_of(result)}


def failure(text: str) -> dict[str, Any]:
    """What `next` resolves after a tool failed or was refused."""
    return {"result": text, "text": text, "isError": True}


def text_of(result: Any) -> str:
    """As `result_text`, and also for the content blocks of an MCP tool."""
    match result:
        case None:
            return ""
        case {"type": "text", "text": str(text)}:
            return text
        case [{"type": str()}, *_] as blocks:
            return "\n".join(text_of(block) for block in blocks if not _is_media(block))
        case {"content": [{"type": str()}, *_] as blocks}:
            return text_of(blocks)
    return result_text(result)


def fitted(event: Event, result: Any, original: Any) -> Any:
    """A mod's result in a shape that the host will take. Claude Code ignores any other, and shows the original."""
    if result is None or (isinstance(original, dict) and not isinstance(result, dict)):
        return withheld(event, original, text_of(result))
    return result


def withheld(event: Event, result: Any, message: str) -> Any:
    """A result of the same shape that holds `message`, and nothing of the tool's."""
    if isinstance(result, list):
        return [{"type": "text", "text": message}]
    if not isinstance(result, dict) or event.tool in ("Bash", "Read"):
        return result_of(event, message)
    return _emptied(result, message)


def _emptied(value: Any, message: str) -> Any:
    if isinstance(value, dict):
        return {key: part if key in _TAGS else _emptied(part, message) for key, part in value.items()}
    if isinstance(value, list):
        return [_emptied(part, message) for part in value[:1]]
    return message if isinstance(value, str) else value


def _is_media(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") in ("image", "audio")

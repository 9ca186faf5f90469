"""A call in neutral terms, the same on every agent."""

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

Kind = Literal["tool", "prompt", "mod"]
Stage = Literal["call", "rewrite", "effect"]
Access = Literal["read", "write", "delete"]

# The range in between is how Python holds the bytes of a file name that is not UTF-8.
_UNPAIRED = re.compile("[\ud800-\udc7f\udd00-\udfff]")


@dataclass(frozen=True)
class ModCall:
    """The mod behind an effect, and the `$` member that it called, such as `fs.read`."""

    name: str
    call: str


@dataclass(frozen=True)
class Event:
    """One thing to decide. `tool` and the keys of `input` are Claude Code's, whatever the host.

    A prompt has no tool and the input `{"prompt": text}`. `paths` holds files that the input names in a form that
    only its host understands, such as a patch.
    """

    tool: str = ""
    input: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    cwd: str
    kind: Kind = "tool"
    host: str = ""
    session: str = ""
    call_id: str = ""
    stage: Stage = "call"
    mod: ModCall | None = None
    paths: tuple[tuple[str, Access], ...] = ()

    def __post_init__(self) -> None:
        # JSON can carry half a surrogate pair, which no file system takes. Agents put U+FFFD in its place.
        object.__setattr__(self, "cwd", _UNPAIRED.sub("\ufffd", self.cwd))

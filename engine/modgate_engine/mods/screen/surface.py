"""A screen on which one session's mods draw. Attach it with `session.screen.attach`."""

from dataclasses import dataclass

from modgate_engine.mods.dispatch.notes import Note
from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.spec.trees import Tree
from modgate_engine.mods.types import (
    AskedQuestion,
    Object,
)


@dataclass(frozen=True)
class Drawing:
    """One drawn site. `site` names it in `press`, `input` and `select`; `tree` is None while nothing is drawn."""

    site: str
    mod: str
    tree: Tree | None


@dataclass(frozen=True)
class Pane(Drawing):
    """An open pane. `id` names it in `close_pane` and `focus_pane`."""

    id: str
    title: str
    is_focused: bool
    close_on_escape: bool


@dataclass(frozen=True)
class Draft:
    """The input box. `revision` rises whenever anyone but the typing person replaces the text."""

    text: str = ""
    cursor: int = 0
    revision: int = 0
    decorations: tuple[Object, ...] = ()
    """Each has `start`, `end` and some of the styles of a `Text`."""
    hint: str = ""
    """What a mod would show at the cursor."""
    suggestion: str = ""
    """A whole prompt, offered while the box is empty."""
    completions: tuple[Object, ...] = ()
    """Each has a `text` for the word before the cursor, a `label` and a `description`."""


@dataclass(frozen=True)
class View:
    """All that a session's mods show now. `dataclasses.asdict` makes it JSON."""

    panes: tuple[Pane, ...]
    band: tuple[Drawing, ...]
    status: dict[str, str]
    draft: Draft | None = None
    """None while no mod has a use for an input box."""


class Surface:
    """Override what the screen can do. `columns` and `rows` are the cells inside a pane."""

    kind: str = "terminal"
    columns: int = 80
    rows: int = 24

    def show(self, view: View) -> None:
        """Take the whole view: after attaching, then whenever it changed, at most ten times a second. Never block."""

    def note(self, note: Note) -> None:
        """Take a toast, a log line or a problem. Never block."""

    async def ask(self, mod: str, questions: list[AskedQuestion]) -> dict[str, str]:
        """Put a mod's questions, shaped as in `Host.serve`, to the user. Raise `Rejection` if they are dismissed."""
        raise Rejection("this surface cannot ask")

    async def copy(self, text: str) -> bool:
        """Put text on the clipboard, and say whether that worked."""
        return False

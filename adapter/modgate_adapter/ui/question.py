"""A mod's `$.ui.ask`. It is framed like all that a mod shows, and no answer is chosen beforehand."""

from typing import Any, ClassVar

from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.message import Message

from modgate_adapter.transport.updates import Question
from modgate_adapter.ui.sites import frame_title
from modgate_adapter.ui.tree_view import TreeView
from modgate_engine.mods.spec.trees import Tree

OWN, DONE, DISMISS = "own", "done", "dismiss"


class Answered(Message):
    def __init__(self, number: int, answer: bool | str | None) -> None:
        super().__init__()
        self.number, self.answer = number, answer


class QuestionFrame(VerticalScroll, can_focus=False):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "answer(None)")]

    def __init__(self, question: Question, size: tuple[int, int]) -> None:
        self.view = TreeView(self._tree)
        super().__init__(self.view)
        self.question = question
        self._ticked: set[int] = set()
        self.border_title = frame_title([question["mod"]]).append(" asks")
        self.view.redraw(size)

    def action_answer(self, answer: str | None) -> None:
        self.post_message(Answered(self.question["id"], answer))

    def on_tree_view_acted(self, event: TreeView.Acted) -> None:
        labels, handle = self.question["labels"], event.target.handle
        if handle == DISMISS:
            self.action_answer(None)
        elif handle.isdigit() and not self.question["takes_several"]:
            self.action_answer(labels[int(handle)])
        elif handle.isdigit():
            self._ticked ^= {int(handle)}
            self.view.redraw()
        elif event.kind != "change":
            parts = [*(labels[at] for at in sorted(self._ticked)), event.value.strip()]
            if answer := ", ".join(filter(None, parts)):
                self.action_answer(answer)

    async def _tree(self) -> Tree:
        labels, takes_several = self.question["labels"], self.question["takes_several"]
        if takes_several:
            labels = [f"[{'x' if at in self._ticked else ' '}] {label}" for at, label in enumerate(labels)]
        buttons = [_control("Button", str(at), label=label) for at, label in enumerate(labels)]
        last_row = [
            _control("Input", OWN, placeholder="Your own answer"),
            *[_control("Button", DONE, label="Done", variant="primary")] * takes_several,
            _control("Button", DISMISS, label="Dismiss", dimColor=True),
        ]
        rows = [
            {"type": "Text", "props": {"bold": True}, "children": [self.question["text"]]},
            {"type": "Box", "props": {"flexWrap": "wrap", "columnGap": 1}, "children": buttons},
            {"type": "Box", "props": {"columnGap": 1}, "children": last_row},
        ]
        return {"type": "Box", "props": {"flexDirection": "column", "rowGap": 1}, "children": rows}


def _control(kind: str, handle: str, **props: Any) -> Tree:
    return {"type": kind, "props": props, "press": {"handle": handle}}

"""Ways to tell the gate what a host's own tool does, in the terms of the tools that it knows."""

from collections.abc import Callable

from modgate_engine.events import Event, Meaning

Reader = Callable[[Event], Meaning | None]


def as_tool(tool: str, **keys: str) -> Reader:
    """The same call as one of `tool`. `keys` gives the host's name for each argument that it names differently."""
    return lambda event: Meaning(tool, {**event.input, **{key: event.input.get(own) for key, own in keys.items()}})


def showing_lines(event: Event) -> Meaning:
    """A search that shows the lines which match. Claude Code's shows only the files' names unless it is asked."""
    return Meaning("Grep", {**event.input, "output_mode": "content"})


def bookkeeping(names: str) -> dict[str, Reader]:
    """Tools that touch only the agent's own plans, jobs and notes, whatever their names sound like."""
    return dict.fromkeys(names.split(), as_tool("TodoWrite"))


def editor(event: Event) -> Meaning:
    """The tool that views, creates or edits a file as its `command` says."""
    given = event.input
    tool = {"view": "Read", "create": "Write"}.get(str(given.get("command")), "Edit")
    keys = {"file_path": "path", "content": "file_text", "old_string": "old_str", "new_string": "new_str"}
    return Meaning(tool, {key: given[own] for key, own in keys.items() if own in given})

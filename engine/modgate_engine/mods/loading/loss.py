"""One thing that a hook loses on a host, and how much that weighs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Loss:
    text: str
    is_total: bool = False
    """Whether the hook is left with nothing to do."""
    is_minor: bool = False
    """Whether a mod that has other work does its job all the same."""
    topic: str = ""
    """A mod whose stated purpose matches this pattern is there for what is lost."""
    call: str = ""
    """The member of `$` that rejects, if that is the loss."""

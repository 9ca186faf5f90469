"""A decision together with what this machine did about it."""

from dataclasses import dataclass

from modgate_engine.decisions import Decision, Effect
from modgate_engine.evidence.records import Override


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    delivered: Effect
    """What the agent is told. An `ask` becomes `deny` if nobody can be asked; observing or a pause gives `pass`."""
    id: str = ""
    """The record's id. Empty if nothing was recorded."""
    override: Override | None = None
    problems: tuple[str, ...] = ()
    """Faults to show the user, such as a layer that does not load, or a copy for undo that failed."""
    untrusted: str = ""
    """A note on a project's layer that does not run."""
    unapproved: str = ""
    """For a call that needs an approver on core, why it has no approval."""
    approvals: int = 0
    """For an `ask`, how often the person has approved the same call before."""
    refusal: str = ""
    """What an admin said in refusing an exception for this call, or for a rule that stopped it."""
    copies: int = 0
    """How many files were kept for undo."""

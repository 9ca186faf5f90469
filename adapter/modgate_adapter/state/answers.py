"""What core has answered to this device's requests for exceptions. No decision depends on this file."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, Field

from modgate_adapter.state.enrolment import fleet_folder
from modgate_adapter.state.home import Home
from modgate_adapter.state.stored import StateFile, locked
from modgate_engine.decisions import Decision
from modgate_engine.errors import ModgateError
from modgate_engine.files import write_atomically
from modgate_engine.text import one_line

MAX_GRANTS = 20
MAX_NOTE = 500


class RefusedRequest(BaseModel):
    decision: str
    rules: list[str]
    fingerprint: str
    answered_by: str
    note: str

    def __str__(self) -> str:
        refused = f"{self.answered_by} refused the request for decision {self.decision} ({', '.join(self.rules)})"
        return one_line(f"{refused}: {self.note}" if self.note else f"{refused}.", len(refused) + MAX_NOTE)


class Answers(StateFile):
    refusals: list[RefusedRequest] = Field(default_factory=list)
    """Newest first."""
    grants: list[str] = Field(default_factory=list)
    """The latest signed grants and approvals, ended ones too. They show a restored core what it has forgotten."""

    def refusal_for(self, decision: Decision) -> RefusedRequest | None:
        """The refusal of this very call, or else the latest one about a rule that has now stopped it."""
        stops = {finding.id for finding in decision.findings if finding.effect != "warn"}
        related = [refused for refused in self.refusals if stops.intersection(refused.rules)]
        return min(related, key=lambda refused: refused.fingerprint != decision.fingerprint, default=None)


def read_answers(home: Home) -> Answers:
    try:
        return Answers.read(_file(home))
    except ModgateError:
        return Answers()


def keep_answers(home: Home, refusals: Sequence[RefusedRequest], grants: Sequence[str]) -> None:
    """The caller holds the lock on the fleet folder."""
    old = read_answers(home)
    new = Answers(refusals=list(refusals), grants=list(dict.fromkeys([*grants, *old.grants]))[:MAX_GRANTS])
    if new != old:
        write_atomically(_file(home), new.model_dump_json(indent=2) + "\n")


def keep_approval(home: Home, signed: str) -> None:
    with locked(fleet_folder(home)):
        keep_answers(home, read_answers(home).refusals, [signed])


def _file(home: Home) -> Path:
    return fleet_folder(home) / "answers.json"

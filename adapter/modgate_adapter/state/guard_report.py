"""What this machine last found out about its agents. The daemon keeps it fresh, and each poll sends it to core."""

from pathlib import Path

from pydantic import Field

from modgate_adapter.state.enrolment import fleet_folder
from modgate_adapter.state.home import Home
from modgate_adapter.state.stored import StateFile
from modgate_core.protocol import GuardState
from modgate_engine.errors import InputError


class GuardReport(StateFile):
    state: GuardState | None = None
    programs: dict[str, Path] = Field(default_factory=dict)
    """Where each agent's command was found. The daemon does not have the user's PATH, so commands note it here."""
    last_hooked: dict[str, int] = Field(default_factory=dict)
    """The day, as an ordinal, on which each agent last had our hook."""
    projects: list[Path] = Field(default_factory=list)
    """Where agents have worked, newest first. A project's own settings can switch a hook off."""


def report_file(home: Home) -> Path:
    return fleet_folder(home) / "guard.json"


def read_report(home: Home) -> GuardReport:
    """A damaged file reads as empty, since the next survey makes it again."""
    try:
        return GuardReport.read(report_file(home))
    except InputError:
        return GuardReport()

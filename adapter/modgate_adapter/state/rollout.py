"""How a machine was rolled out: with one enrolment for all of its users, or as one that will not last."""

import os
from pathlib import Path

from modgate_adapter.state.enrolment import Address, fleet_folder
from modgate_adapter.state.home import Home
from modgate_adapter.state.places import places_by_uid
from modgate_adapter.state.stored import StateFile

MACHINE_FILE = Path("/etc/modgate/enrolment.json")


class MachineEnrolment(StateFile):
    """Root writes it, and every user's daemon reads it to enrol that user."""

    core: Address
    root: str
    token: str
    machine: str
    """A random name. With it, core can tell that a user who enrols has been enrolled before."""
    name: str = ""
    """How core lists the machine. Empty for its host name."""
    short_lived: bool = False


def is_managed(home: Home) -> bool:
    """Whether this is the state folder that managed hooks use, on a machine that enrols every user."""
    try:
        return os.access(MACHINE_FILE, os.F_OK) and os.path.realpath(places_by_uid()[0]) == os.path.realpath(home.state)
    except KeyError:  # A container may run as a user that its /etc/passwd does not list.
        return False


def short_life_marker(home: Home) -> Path:
    """It exists on a device that uploads at the end of each turn, because its disk may be gone a moment later."""
    return fleet_folder(home) / "short-lived"

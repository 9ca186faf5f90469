"""What enrolment keeps in `$MODGATE_HOME/fleet/`. Writing `enrolment.json` is the one step that swaps a bundle."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, Field

from modgate_adapter.state.home import Home
from modgate_adapter.state.stored import StateFile
from modgate_engine.decisions import RuleException
from modgate_engine.errors import InputError, ModgateError
from modgate_signing.chain import Head


class Address(BaseModel):
    url: str
    ca: str = ""
    """PEM certificates to trust in place of the system's."""
    proxy: str = ""


class HeldMod(BaseModel):
    folder: str
    """Relative to the fleet folder."""
    required: bool


class Held(BaseModel):
    """The bundle in force. It was verified when it came, and is known by its digest from then on."""

    group: str
    epoch: int
    revision: int
    digest: str
    pack: str
    mods: list[HeldMod]
    assignment: str


class Enrolment(StateFile):
    core: Address
    root: str
    keyring: str = ""
    bundle: Held | None = None
    """None only while enrolling, before anything is written."""
    exceptions: list[RuleException] = Field(default_factory=list)


class Progress(StateFile):
    """How syncing goes. Losing this file loses nothing."""

    last_contact: float = 0
    unreachable: str = ""
    refused: str = ""
    """Why the group's current bundle is not the one in force."""
    upload_problem: str = ""
    history: dict[str, int] | None = None
    sent: dict[str, Head] = Field(default_factory=dict)
    receipts: dict[str, str] = Field(default_factory=dict)
    countersigned: dict[str, Head] = Field(default_factory=dict)


def fleet_folder(home: Home) -> Path:
    return home.state / "fleet"


def enrolment_file(home: Home) -> Path:
    return fleet_folder(home) / "enrolment.json"


def archive_file(home: Home, digest: str) -> Path:
    return fleet_folder(home) / "bundles" / f"{digest}.tar.gz"


def read_enrolment(home: Home) -> Enrolment | None:
    path = enrolment_file(home)
    try:
        enrolment = Enrolment.model_validate_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError:
        enrolment = None
    if not enrolment or not enrolment.bundle:
        raise InputError(f"{path} is damaged or from a newer modgate. Upgrade, or run `modgate enroll` again.")
    return enrolment


def read_archive(home: Home, held: Held) -> bytes | None:
    """None if the file is gone or is no longer what was verified."""
    with contextlib.suppress(OSError):
        archive = archive_file(home, held.digest).read_bytes()
        if hashlib.sha256(archive).hexdigest() == held.digest:
            return archive
    return None


def read_progress(home: Home) -> Progress:
    try:
        return Progress.read(_progress_file(home))
    except ModgateError:
        return Progress()


def update_progress(home: Home, **changes: object) -> None:
    with editing_progress(home) as progress:
        for name, value in changes.items():
            setattr(progress, name, value)


@contextlib.contextmanager
def editing_progress(home: Home) -> Iterator[Progress]:
    path = _progress_file(home)
    try:
        Progress.read(path)
    except InputError:
        path.unlink(missing_ok=True)
    with Progress.editing(path) as progress:
        yield progress


def _progress_file(home: Home) -> Path:
    # In a folder of its own, which is also its lock, so that it never waits for a bundle to compile.
    return fleet_folder(home) / "progress" / "progress.json"

"""The fetched mods. Each version is a folder, `NAME-DIGEST`, with its pin beside it in `NAME-DIGEST.json`.

`config.toml` names the folder like any other mod's, so changing that one line moves to a new version at once.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

from modgate_adapter.modstore.fetching import content
from modgate_adapter.modstore.fetching.origins import Origin
from modgate_adapter.state.home import Home
from modgate_adapter.state.stored import StateFile
from modgate_engine.errors import InputError
from modgate_engine.files import write_atomically
from modgate_engine.mods.errors import ModError

Powers = dict[str, list[str]]
"""What a mod can do, by kind: `hooks`, `calls`, `reads`, `writes`, `programs`, `hosts`, `variables`, and so on."""


class Pin(StateFile):
    """What the person agreed to. `repository` differs from the origin where a marketplace points to another."""

    name: str
    origin: Origin
    repository: str
    commit: str
    digest: str
    powers: Powers


class ModStore:
    def __init__(self, home: Home) -> None:
        self.root = Path(os.path.realpath(home.state / "mods" / "fetched"))

    def holds(self, folder: Path) -> bool:
        return Path(os.path.realpath(folder.parent)) == self.root

    def pin(self, folder: Path) -> Pin:
        if not _pin_file(folder).is_file():
            raise InputError(f"{_pin_file(folder)} is missing. Remove the mod, and add it again.")
        return Pin.read(_pin_file(folder))

    def vet(self, folder: Path) -> None:
        """Raises ModError if this is a fetched mod whose content is not what was pinned."""
        if not self.holds(folder):
            return
        try:
            pin = self.pin(folder)
        except InputError as error:
            raise ModError(str(error)) from None
        if not _matches(folder, pin):
            raise ModError(
                f"The files of {pin.name} are not those that you agreed to. "
                f"`modgate mods update {pin.name}` fetches them again."
            )

    def folder_for(self, pin: Pin) -> Path:
        return self.root / f"{re.sub(r'[^A-Za-z0-9_-]', '_', pin.name)[:64]}-{pin.digest[:12]}"

    def keep(self, files: Path, pin: Pin) -> Path | None:
        """Move the files in. Gives where a changed copy that was in their way has gone."""
        folder = self.folder_for(pin)
        write_atomically(_pin_file(folder), pin.model_dump_json(indent=2) + "\n")
        if _matches(folder, pin):
            return None
        aside = self._set_aside(folder)
        files.rename(folder)
        return aside

    def drop(self, folder: Path) -> Path | None:
        """Delete a version. One that somebody changed is set aside instead, and its new place is given."""
        try:
            self.vet(folder)
        except ModError:
            aside = self._set_aside(folder)
        else:
            aside = None
            shutil.rmtree(folder)
        _pin_file(folder).unlink(missing_ok=True)
        return aside

    def _set_aside(self, folder: Path) -> Path | None:
        if not os.path.lexists(folder):
            return None
        return folder.rename(Path(tempfile.mkdtemp(prefix="changed-", dir=self.root.parent), folder.name))


def _pin_file(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.json")


def _matches(folder: Path, pin: Pin) -> bool:
    try:
        return content.digest(folder) == pin.digest
    except (InputError, OSError):
        return False

"""A fetched mod that waits for the person's word, and taking it into use. None of its code is run here."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from modgate_adapter.modstore.abilities import for_verdicts
from modgate_adapter.modstore.configured import add_mod, move_mod, name_of
from modgate_adapter.modstore.fetching import content
from modgate_adapter.modstore.fetching.git import check_out
from modgate_adapter.modstore.fetching.marketplace import find_entry
from modgate_adapter.modstore.fetching.origins import MARKETPLACE_FILE, Origin
from modgate_adapter.modstore.powers import gains, powers_of
from modgate_adapter.modstore.store import ModStore, Pin, Powers
from modgate_adapter.state.config import read_config
from modgate_adapter.state.home import Home
from modgate_engine.errors import InputError
from modgate_engine.mods.errors import ModError
from modgate_engine.mods.loading.manifest import HOOKS_FILE, Manifest, read_mod
from modgate_engine.mods.loading.validate import Report, validate


@dataclass(frozen=True)
class Candidate:
    manifest: Manifest
    report: Report
    pin: Pin

    def gains(self, agreed: Pin) -> Powers:
        """What it can do beyond what was agreed. The person is asked again unless this is empty."""
        # The same files can do no more, even if this release's scan finds more in them than the pin's did.
        gained = {} if self.pin.digest == agreed.digest else gains(self.pin.powers, agreed.powers)
        # A command may run any file of the mod outside the sandbox, and no scan says what such a file does.
        if self.pin.digest != agreed.digest:
            gained["runs"] = self.pin.powers["runs"]
        if self.pin.repository != agreed.repository:
            gained["source"] = [self.pin.repository]
        return {kind: powers for kind, powers in gained.items() if powers}


@contextlib.contextmanager
def fetched(home: Home, origin: Origin) -> Iterator[Candidate]:
    """Its files are gone afterwards, unless `adopt` has taken them."""
    home.create()
    root = ModStore(home).root
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".fetching-", dir=root) as scratch:
        yield _fetch(origin, Path(scratch))


def earlier_version(home: Home, pin: Pin) -> Path | None:
    """The folder of the same mod as it is added now. Raises InputError if another mod has its name."""
    store = ModStore(home)
    for folder in read_config(home.config).mods.plugin_dirs:
        if name_of(folder) == pin.name or (store.holds(folder) and folder.name == store.folder_for(pin).name):
            if store.holds(folder) and store.pin(folder).origin.place == pin.origin.place:
                return folder
            raise InputError(f"{pin.name} is already added from elsewhere. Run `modgate mods remove {pin.name}` first.")
    return None


def adopt(home: Home, candidate: Candidate, earlier: Path | None, options: Mapping[str, str]) -> list[Path]:
    """Load it from the next call on, in the place of its earlier version. Gives the changed copies set aside."""
    store = ModStore(home)
    folder = store.folder_for(candidate.pin)
    aside = [store.keep(candidate.manifest.root, candidate.pin)]
    if earlier and earlier.name != folder.name:
        move_mod(home, earlier, folder)
        aside.append(store.drop(earlier))
    try:
        add_mod(home, folder, options)
    except (InputError, ModError):
        if earlier is None:
            store.drop(folder)
        raise
    return [path for path in aside if path]


def _fetch(origin: Origin, scratch: Path) -> Candidate:
    source = origin
    top, commit = (Path(origin.place), "") if origin.is_folder else check_out(origin.place, origin.ref, scratch / "a")
    folder = _inside(top, top, origin.path)
    if origin.entry or ((folder / MARKETPLACE_FILE).is_file() and not (folder / HOOKS_FILE).exists()):
        entry, target = find_entry(folder, origin)
        origin = origin.model_copy(update={"entry": entry})
        if isinstance(target, Origin):
            source = target
            top, commit = check_out(target.place, target.ref, scratch / "b")
            folder = _inside(top, top, target.path)
        else:
            folder = _inside(top, folder, target)
    files = scratch / "mod"
    try:
        read_mod(folder)
        content.copy_files(folder, files, within=top)
        manifest, report = read_mod(files), validate(files, for_verdicts())
    except ModError as error:
        cause = str(error).replace(f"{folder}/", "").replace(str(folder), "It")
        raise InputError(f"{origin}: {cause} For a mod in a subfolder, give --path.") from None
    if report.errors:
        raise InputError(f"{origin} would not load: {report.errors[0]}")
    powers = powers_of(files, report)
    digest = content.digest(files)
    pin = Pin(name=manifest.name, origin=origin, repository=source.place, commit=commit, digest=digest, powers=powers)
    return Candidate(manifest, report, pin)


def _inside(top: Path, base: Path, path: str) -> Path:
    folder = Path(os.path.realpath(base / path.replace("\0", "")))
    if not folder.is_relative_to(top) or not folder.is_dir():
        raise InputError(f"There is no folder {path or top} inside the repository or marketplace.")
    return folder

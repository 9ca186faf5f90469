"""`mods new`, `mods update`, and `mods add` for a mod that is fetched."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from modgate_adapter.cli.output import AsJson, complain, print_json, say
from modgate_adapter.state.config import read_config
from modgate_adapter.state.home import Home
from modgate_engine.errors import InputError, ModgateError
from modgate_engine.text import one_line, printable

if TYPE_CHECKING:
    from modgate_adapter.modstore.candidates import Candidate
    from modgate_adapter.modstore.fetching.origins import Origin

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Agree to what a fetched mod can do, without being asked.")]
Outcome = dict[str, Any]

_DONE = {
    "added": "Added {name}, pinned at {digest:.12}.",
    "updated": "Updated {name}, now pinned at {digest:.12}.",
    "current": "{name} is up to date.",
    "declined": "Nothing was changed for {name}. Answer yes, or give --yes, to agree.",
}


def new(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The mod is named after this folder.")],
    as_json: AsJson = False,
) -> None:
    """Write a small mod to start from, with a hook, a command, a pane and tests."""
    from modgate_adapter.modstore.scaffold import scaffold

    written = scaffold(folder)
    if as_json:
        print_json({"name": folder.resolve().name, "files": list(map(str, written))})
        return
    for path in written:
        say(f"Wrote {path}")
    say(f"Next: `modgate mods test {folder}`, then `modgate mods add {folder}`.")


def update(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="All fetched mods if none.")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Fetch mods again from where they came. Asks if one can now do more; exits 1 if you decline."""
    from modgate_adapter.modstore.store import ModStore

    home = Home.from_environment()
    store = ModStore(home)
    folders = [folder for folder in read_config(home.config).mods.plugin_dirs if store.holds(folder)]
    outcomes: list[Outcome] = []
    known = []
    for folder in folders:
        name = folder.name.rpartition("-")[0]
        try:
            pin = store.pin(folder)
            name = pin.name
            if not names or name in names:
                outcomes.append(_obtain(home, pin.origin, {}, yes, as_json, folder))
        except ModgateError as error:
            if not names or name in names:
                complain(f"{name} was not updated. {error}")
                outcomes.append({"name": name, "outcome": "failed", "error": str(error)})
        known.append(name)
    if unknown := [name for name in names or () if name not in known]:
        raise InputError(f"{unknown[0]} is no fetched mod. Those fetched are: {', '.join(known) or 'none'}.")
    if as_json:
        print_json({"mods": outcomes})
    elif not outcomes:
        say("No mod was fetched. One that was added as a folder reloads when you edit it.")
    raise typer.Exit(max(({"declined": 1, "failed": 2}.get(one["outcome"], 0) for one in outcomes), default=0))


def add_fetched(home: Home, origin: "Origin", options: Mapping[str, str], yes: bool, as_json: bool) -> None:
    from modgate_adapter.install import refresh
    from modgate_adapter.modstore.moving import carry_store

    outcome = _obtain(home, origin, options, yes, as_json, None)
    is_declined = outcome["outcome"] == "declined"
    steps = [] if is_declined else [*carry_store(home, outcome["name"]), *refresh(home)]
    if as_json:
        print_json({**outcome, "steps": steps})
    else:
        for step in steps:
            say(step)
    raise typer.Exit(int(is_declined))


def _obtain(
    home: Home, origin: "Origin", options: Mapping[str, str], yes: bool, as_json: bool, earlier: Path | None
) -> Outcome:
    from modgate_adapter.modstore.candidates import adopt, earlier_version, fetched
    from modgate_adapter.modstore.store import ModStore

    store = ModStore(home)
    with fetched(home, origin) as candidate:
        pin = candidate.pin
        earlier = earlier or earlier_version(home, pin)
        agreed = store.pin(earlier) if earlier else None
        if agreed and agreed.name != pin.name:
            # Options and stored values go by name, so a new name could reach another mod's.
            raise InputError(f"It is now named {pin.name}. Remove it, and add it again.")
        gains = candidate.gains(agreed) if agreed else pin.powers
        outcome = "added" if agreed is None else "current" if agreed.digest == pin.digest else "updated"
        if agreed is None or gains:
            typer.echo("\n".join(_review(candidate, gains, is_update=agreed is not None)), err=as_json)
            if not yes and not _confirmed(f"{'Update' if agreed else 'Add'} {pin.name}? [y/N] "):
                outcome = "declined"
        aside = [] if outcome == "declined" else adopt(home, candidate, earlier, options)
    if not as_json:
        say(_DONE[outcome].format(name=pin.name, digest=pin.digest))
        for path in aside:
            say(f"Its files had been changed, and are fetched anew. The changed copy is in {path}.")
    return {
        **pin.model_dump(exclude={"version"}),
        "outcome": outcome,
        "path": None if outcome == "declined" else str(store.folder_for(pin)),
        "gains": gains,
        "warnings": candidate.report.warnings,
        "set_aside": list(map(str, aside)),
    }


def _review(candidate: "Candidate", powers: Mapping[str, list[str]], is_update: bool) -> list[str]:
    """The mod wrote most of these words, so none of them may start a line of its own."""
    from modgate_adapter.modstore.powers import rows as power_rows

    manifest, pin = candidate.manifest, candidate.pin
    rows = [("About", one_line(manifest.description, 300))] * bool(manifest.description)
    rows += [("From", str(pin.origin)), *[("Repository", pin.repository)] * (pin.repository != pin.origin.place)]
    rows += [*[("Commit", pin.commit)] * bool(pin.commit), ("Digest", pin.digest)]
    can = power_rows(powers)
    can += [("Warning", warning) for warning in candidate.report.warnings]
    heading = "This version can do more:" if is_update else "What it can do, with each effect decided by the gate:"
    title = f"{printable(manifest.name)} {one_line(manifest.version, 40)}".strip()
    return [title, *map(row_line, rows), heading, *map(row_line, can or [("Nothing", "it has no hooks")])]


def row_line(row: tuple[str, str]) -> str:
    return f"  {row[0]:<10} " + printable(row[1]).replace("\n", "\\n")


def _confirmed(question: str) -> bool:
    print(printable(question), end="" if sys.stdin.isatty() else "\n", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")

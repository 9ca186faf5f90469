"""`mods new`, `mods update`, and `mods add` for a mod that is fetched."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from modgate_adapter.cli.output import AsJson, complain, one_line, print_json, printable, say
from modgate_adapter.config import read_config
from modgate_adapter.home import Home
from modgate_engine.errors import InputError, ModgateError

if TYPE_CHECKING:
    from modgate_adapter.mods.fetching.candidates import Candidate
    from modgate_adapter.mods.fetching.origins import Origin

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Agree to what a fetched mod can do, without being asked.")]
Outcome = dict[str, Any]

_LABELS = {"source": "Now from"}
_MEANINGS = {
    "hooks": {
        "tool.": "see, change and refuse tool calls",
        "classic.": "see and steer the agent's hooks",
        "prompt.": "read and change your prompts",
        "*": "hear any event",
        "!": "hear any event",
    },
    "calls": {
        "fs.": "use files",
        "process.": "run programs",
        "http.": "reach the network",
        "model.": "call a model",
        "env.": "use environment variables",
        "tool.call": "call the agent's tools",
        "mcp.": "call MCP servers",
        "prompt.submit": "send the agent prompts",
        "session.messages": "read the conversation",
        "*": "use any part of the API",
    },
    "runs": {"": "run commands outside the sandbox"},
}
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
    from modgate_adapter.mods.scaffold import scaffold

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
    from modgate_adapter.mods.fetching.store import ModStore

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

    outcome = _obtain(home, origin, options, yes, as_json, None)
    is_declined = outcome["outcome"] == "declined"
    steps = [] if is_declined else refresh(home)
    if as_json:
        print_json({**outcome, "steps": steps})
    else:
        for step in steps:
            say(step)
    raise typer.Exit(int(is_declined))


def _obtain(
    home: Home, origin: "Origin", options: Mapping[str, str], yes: bool, as_json: bool, earlier: Path | None
) -> Outcome:
    from modgate_adapter.mods.fetching.candidates import adopt, earlier_version, fetched
    from modgate_adapter.mods.fetching.store import ModStore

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
    manifest, pin = candidate.manifest, candidate.pin
    rows = [("About", one_line(manifest.description, 300))] * bool(manifest.description)
    rows += [("From", str(pin.origin)), *[("Repository", pin.repository)] * (pin.repository != pin.origin.place)]
    rows += [*[("Commit", pin.commit)] * bool(pin.commit), ("Digest", pin.digest)]
    can = [(_LABELS.get(kind, kind.capitalize()), ", ".join(names)) for kind, names in powers.items() if names]
    meanings = [
        meaning
        for kind, by_start in _MEANINGS.items()
        for start, meaning in by_start.items()
        if any(name.startswith(start) for name in powers.get(kind, ()))
    ]
    can += [("So it can", "; ".join(dict.fromkeys(meanings)))] * bool(meanings)
    can += [("Warning", warning) for warning in candidate.report.warnings]
    heading = "This version can do more:" if is_update else "What it can do, with each effect decided by the gate:"
    title = f"{printable(manifest.name)} {one_line(manifest.version, 40)}".strip()
    return [title, *map(_row, rows), heading, *map(_row, can or [("Nothing", "it has no hooks")])]


def _row(row: tuple[str, str]) -> str:
    return f"  {row[0]:<10} " + printable(row[1]).replace("\n", "\\n")


def _confirmed(question: str) -> bool:
    print(printable(question), end="" if sys.stdin.isatty() else "\n", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")

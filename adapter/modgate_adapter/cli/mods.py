"""`mods`: load, check, test and run Claude Code mods."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modgate_adapter.cli import getting_mods
from modgate_adapter.cli.output import AsJson, print_json, say
from modgate_adapter.config import read_config
from modgate_adapter.home import Home
from modgate_adapter.sync.state import read_in_force
from modgate_engine.errors import InputError

if TYPE_CHECKING:
    from modgate_engine.mods.validate import Report

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A mod's folder.")]
_SOURCES = {"bundle": "from core's bundle", "required": "required by core's bundle"}

app = typer.Typer(name="mods", help="Load, check, test and run Claude Code mods.", no_args_is_help=True)


@app.command()
def add(
    source: Annotated[str, typer.Argument(help="A folder, a git URL[#REF], github:OWNER/REPO or NAME@MARKETPLACE.")],
    options: Annotated[
        list[str] | None, typer.Option("--option", metavar="KEY=VALUE", help="A value for the mod. Repeatable.")
    ] = None,
    path: Annotated[str, typer.Option(help="The mod's folder inside a repository.", show_default=False)] = "",
    yes: getting_mods.Yes = False,
    as_json: AsJson = False,
) -> None:
    """Load a mod in every agent, from its next call on.

    A folder stays where it is, and reloads when you edit it. A mod from git or a marketplace is shown to you first,
    and then pinned.
    """
    from modgate_adapter.install import refresh
    from modgate_adapter.mods.configured import add_mod
    from modgate_adapter.mods.fetching.origins import parse_origin

    home, values = Home.from_environment(), dict(map(_option, options or []))
    if origin := parse_origin(source, path):
        getting_mods.add_fetched(home, origin, values, yes, as_json)
        return
    manifest, is_new = add_mod(home, Path(source, path), values)
    report, steps = _validate(manifest.root), refresh(home)
    warnings = [*report.errors, *report.warnings]
    if as_json:
        print_json({"name": manifest.name, "path": str(manifest.root), "warnings": warnings, "steps": steps})
        return
    say(f"Added {manifest.name} from {manifest.root}." if is_new else f"{manifest.name} is already added.")
    for line in [*(f"Warning: {warning}" for warning in warnings), *steps]:
        say(line)


@app.command()
def remove(name: Annotated[str, typer.Argument(help="A mod's name or folder.")], as_json: AsJson = False) -> None:
    """Stop loading a mod. What it stored is left alone, and so is its folder, unless modgate fetched it."""
    from modgate_adapter.install import refresh
    from modgate_adapter.mods.configured import remove_mod
    from modgate_adapter.mods.fetching.store import ModStore

    home = Home.from_environment()
    removed, steps = remove_mod(home, name), refresh(home)
    store, folder = ModStore(home), Path(removed.path)
    if store.holds(folder) and (aside := store.drop(folder)):
        steps = [f"Its files had been changed, so they are kept in {aside}.", *steps]
    if as_json:
        print_json({"name": removed.name, "path": removed.path, "steps": steps})
        return
    for line in [f"Removed {removed.name}.", *steps]:
        say(line)


app.command()(getting_mods.update)
app.command()(getting_mods.new)


@app.command("list")
def list_mods(as_json: AsJson = False) -> None:
    """Show the mods, outermost first. Exits 1 if one cannot load."""
    from modgate_adapter.mods.configured import describe
    from modgate_adapter.mods.fetching.store import ModStore

    home = Home.from_environment()
    settings, fleet, store = read_config(home.config).mods, read_in_force(home), ModStore(home)
    mods = [
        describe(folder, settings, "required" if must else "bundle", store)
        for folder, must in (fleet.mods if fleet else ())
    ]
    mods += [describe(folder, settings, "config", store) for folder in settings.plugin_dirs]
    if as_json:
        print_json({"mods": list(map(vars, mods))})
    elif not mods:
        say("No mod is added. `modgate mods add DIR` adds one.")
    else:
        for mod in mods:
            say(f"{mod.name} {mod.version}".strip() + "  " + _SOURCES.get(mod.source, mod.origin or mod.path))
            if line := f"Problem: {mod.problem}" if mod.problem else mod.description:
                say(f"  {line}")
    raise typer.Exit(1 if any(mod.problem for mod in mods) else 0)


@app.command()
def validate(folder: Folder = Path(), as_json: AsJson = False) -> None:
    """Show what a mod hooks and uses, and what would not work on which host. Runs none of its code."""
    report = _validate(folder)
    if as_json:
        print_json({**dataclasses.asdict(report), "ok": report.ok})
    else:
        _show(report)
    raise typer.Exit(0 if report.ok else 1)


@app.command()
def test(folder: Folder = Path(), as_json: AsJson = False) -> None:
    """Run a mod's *.test.ts files against `claude-code/testing`."""
    from modgate_engine.mods.testing.runner import run_tests

    run = run_tests(folder)
    if as_json:
        print_json({"passed": run.passed, "failed": run.failed, "results": list(map(vars, run.results))})
    else:
        say(run.render().rstrip("\n"))
    raise typer.Exit(0 if run.ok else 1)


@app.command(context_settings={"ignore_unknown_options": True})
def run(
    name: Annotated[str, typer.Argument(help="A command that a mod registers.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[ARGS]...")] = None,
    in_agent: Annotated[
        bool, typer.Option("--in-agent", help="Use the session of the agent last active in this folder, not a new one.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a mod's command, and exit with its status."""
    import asyncio

    from modgate_adapter.mods.terminal import run_command

    result = asyncio.run(
        run_command(Home.from_environment(), name.removeprefix("/"), " ".join(arguments or []), in_agent)
    )
    if as_json:
        print_json(result)
    elif result.get("text"):
        say(result["text"].expandtabs())
    raise typer.Exit(min(max(result.get("exitCode", 0), 0), 255))


def _validate(folder: Path) -> "Report":
    from modgate_adapter.mods.abilities import by_host
    from modgate_engine.mods.validate import validate

    return validate(folder, by_host())


def _show(report: "Report") -> None:
    say(report.name)
    uses = {"Hooks": report.events, "Calls": report.calls, "Variables": report.env, "State": report.state}
    uses["Runs"] = report.commands
    for label, names in uses.items():
        if names:
            say(f"  {label:<10} {', '.join(names)}")
    hosts_by_gap: dict[str, list[str]] = {}
    for host, gaps in report.gaps.items():
        for gap in gaps:
            hosts_by_gap.setdefault(gap.replace(f" on {host}", ""), []).append(host)
    for gap, hosts in hosts_by_gap.items():
        say(f"On {', '.join(hosts)}: {gap}")
    for label, lines in (("Warning", report.warnings), ("Error", report.errors)):
        for line in lines:
            say(f"{label}: {line}")
    say("Valid." if report.ok else "Not valid.")


def _option(text: str) -> tuple[str, str]:
    key, separator, value = text.partition("=")
    if not key or not separator:
        raise InputError("An option is written KEY=VALUE.")
    return key, value

"""`mods`: load, check, test and run Claude Code mods."""

import dataclasses
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modgate_adapter.cli import getting_mods, governing_mods
from modgate_adapter.cli.output import AsJson, print_json, say
from modgate_adapter.state.config import read_config
from modgate_adapter.state.held_bundle import read_in_force
from modgate_adapter.state.home import Home
from modgate_engine.errors import InputError
from modgate_engine.text import one_line

if TYPE_CHECKING:
    from modgate_engine.mods.loading.validate import Report

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A mod's folder.")]
_SOURCES = {"bundle": "from core's bundle", "required": "required by core's bundle"}
_OUTCOMES = {"works": "Works", "partly": "Works in part", "fails": "Fails"}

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
    from modgate_adapter.modhost.forecast import forecast
    from modgate_adapter.modstore import powers
    from modgate_adapter.modstore.admission import admit
    from modgate_adapter.modstore.configured import add_mod
    from modgate_adapter.modstore.fetching.origins import parse_origin
    from modgate_adapter.modstore.moving import carry_store
    from modgate_engine.mods.errors import ModError

    home, values = Home.from_environment(), dict(map(_option, options or []))
    if origin := parse_origin(source, path):
        getting_mods.add_fetched(home, origin, values, yes, as_json)
        return
    manifest, is_new = add_mod(home, Path(source, path), values)
    report = forecast(home, manifest.root)
    can = powers.powers_of(manifest.root, report)
    powers.agree(home, manifest.root, can)
    warnings, steps = [*report.errors, *report.warnings], [*carry_store(home, manifest.name), *refresh(home)]
    try:
        admit(home, read_in_force(home), manifest.root)
    except ModError as error:
        warnings.append(f"It will not load. {error}")
    if as_json:
        about = {"name": manifest.name, "path": str(manifest.root), "powers": can}
        print_json({**about, "verdicts": dataclasses.asdict(report)["verdicts"], "warnings": warnings, "steps": steps})
        return
    say(f"Added {manifest.name} from {manifest.root}." if is_new else f"{manifest.name} is already added.")
    _show_rows(powers.rows(can))
    _show_verdicts(report)
    for line in [*(f"Warning: {warning}" for warning in warnings), *steps]:
        say(line)


@app.command()
def remove(name: Annotated[str, typer.Argument(help="A mod's name or folder.")], as_json: AsJson = False) -> None:
    """Stop loading a mod. What it stored is left alone, and so is its folder, unless modgate fetched it."""
    from modgate_adapter.install import refresh
    from modgate_adapter.modstore.configured import remove_mod
    from modgate_adapter.modstore.store import ModStore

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
app.command()(governing_mods.grant)
app.command()(governing_mods.hold)
app.command()(governing_mods.adopt)


@app.command("list")
def list_mods(as_json: AsJson = False) -> None:
    """Show the mods, outermost first, and what each can do. Exits 1 if one cannot load."""
    from modgate_adapter.modstore import moving, powers
    from modgate_adapter.modstore.admission import admit
    from modgate_adapter.modstore.configured import describe
    from modgate_adapter.modstore.store import ModStore

    home = Home.from_environment()
    settings, fleet, store = read_config(home.config).mods, read_in_force(home), ModStore(home)
    folders = [(folder, "required" if must else "bundle") for folder, must in (fleet.mods if fleet else ())]
    folders += [(folder, "config") for folder in settings.plugin_dirs]
    mods = [describe(folder, settings, source, store, partial(admit, home, fleet)) for folder, source in folders]
    outside = moving.outside_mods(home)
    if as_json:
        others = [{"name": mod.name, "path": str(mod.root), "host": host.name} for host, mod in outside]
        print_json({"mods": list(map(vars, mods))} | ({"outside": others} if others else {}))
    else:
        if not mods:
            say("No mod is added. `modgate mods add DIR` adds one.")
        for mod in mods:
            say(f"{mod.name} {mod.version}".strip() + "  " + _SOURCES.get(mod.source, mod.origin or mod.path))
            if line := f"Problem: {mod.problem}" if mod.problem else mod.description:
                say(f"  {line}")
            held = [("Held", "to what it declared when you ran `modgate mods hold`")] * mod.is_held
            _show_rows([*powers.rows(mod.powers), *held, *[("Changed", mod.notice)] * bool(mod.notice)])
        for host, own in outside:
            say(moving.warning(host, own))
    raise typer.Exit(1 if any(mod.problem for mod in mods) else 0)


@app.command()
def validate(
    folder: Folder = Path(),
    draw: Annotated[
        bool, typer.Option("--draw", help="Also run it through a made-up turn, with every effect denied, and draw it.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what a mod can do, and whether it works on each agent. Without --draw, none of its code runs."""
    from modgate_adapter.modhost.forecast import forecast

    home = Home.from_environment()
    report, drawn = forecast(home, folder), None
    if draw and report.ok:
        from modgate_engine.mods.testing.rehearsal import rehearse

        rehearsal = rehearse(folder.resolve(), read_config(home.config).mods.options)
        report, drawn = report.with_faults(rehearsal.problems, is_fatal=not rehearsal.drawn), rehearsal.drawn
    if as_json:
        print_json({**dataclasses.asdict(report), "ok": report.ok} | ({} if drawn is None else {"drawn": drawn}))
    else:
        _show(folder, report, drawn)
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
        bool | None,
        typer.Option("--in-agent/--new", help="Insist on the agent's session, or on a new one.", show_default=False),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a mod's command, and exit with its status.

    It runs in the session of the agent that was last active in this folder, or in a new session if there is none.
    """
    import asyncio

    from modgate_adapter.modhost.terminal import run_command

    result = asyncio.run(
        run_command(Home.from_environment(), name.removeprefix("/"), " ".join(arguments or []), in_agent)
    )
    if as_json:
        print_json(result)
    elif result.get("text"):
        say(result["text"].expandtabs())
    raise typer.Exit(min(max(result.get("exitCode", 0), 0), 255))


@app.command("status-line")
def status_line(
    show: Annotated[bool, typer.Option("--show", help="Print the limits instead of passing the input on.")] = False,
) -> None:
    """Give mods Claude Code's rate limits. Put `modgate mods status-line |` in front of your status line's command."""
    from modgate_adapter.hosts import claude_status

    claude_status.main(show)


def _show_rows(rows: list[tuple[str, str]]) -> None:
    for row in rows:
        typer.echo(getting_mods.row_line(row))


def _show_verdicts(report: "Report") -> None:
    hosts_by_verdict: dict[tuple[str, ...], list[str]] = {}
    for host, verdict in report.verdicts.items():
        notes = (f"Note: {note}" for note in verdict.notes)
        hosts_by_verdict.setdefault((_OUTCOMES[verdict.outcome], *verdict.lost, *notes), []).append(host)
    for (outcome, *lost), hosts in sorted(hosts_by_verdict.items(), key=lambda entry: len(entry[0])):
        where = "every agent" if len(hosts_by_verdict) == 1 else ", ".join(hosts)
        say(f"{outcome} on {where}{':' if lost else '.'}")
        for line in lost:
            say(f"  {one_line(line, 600)}")


def _show(folder: Path, report: "Report", drawn: dict[str, str] | None) -> None:
    from modgate_adapter.modstore import powers

    say(report.name)
    _show_rows(powers.rows(powers.powers_of(folder, report)))
    if drawn is not None:
        lines = [f"{site}: {one_line(text, 200)}" for site, text in drawn.items()]
        _show_rows([("Draws", line) for line in lines or ["nothing in a made-up turn"]])
    _show_verdicts(report)
    for label, lines in (("Warning", report.warnings), ("Error", report.errors)):
        for line in lines:
            say(f"{label}: {line}")
    say("Valid." if report.ok else "Not valid.")


def _option(text: str) -> tuple[str, str]:
    key, separator, value = text.partition("=")
    if not key or not separator:
        raise InputError("An option is written KEY=VALUE.")
    return key, value

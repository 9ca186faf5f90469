"""`policy`: write, check, test and try rules."""

import json
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer

from modgate_adapter.cli import bundles, replay_report
from modgate_adapter.cli.durations import parse_moment
from modgate_adapter.cli.output import AsJson, complain, print_json, say
from modgate_adapter.guard.guard import Guard
from modgate_adapter.guard.layers import PROJECT_LAYER, Layers, set_trust
from modgate_adapter.hosts.payloads import parse_payload
from modgate_adapter.state.config import PolicySettings
from modgate_adapter.state.home import Home
from modgate_engine.controls import FILE_NAME as CONTROLS_NAME
from modgate_engine.errors import InputError, PolicyError
from modgate_engine.events import Event, own_target_variables
from modgate_engine.evidence.chain_file import ChainFile, DamagedChain, Filter
from modgate_engine.evidence.ledger import Ledger
from modgate_engine.evidence.records import Record
from modgate_engine.facts import facts_schema
from modgate_engine.files import write_atomically
from modgate_engine.gate.contained import compile_apart
from modgate_engine.rego.pack import Pack, source_paths
from modgate_engine.replay import LayerName
from modgate_engine.replay import replay as replay_records

app = typer.Typer(name="policy", help="Write, test and ship your own rules.", no_args_is_help=True)

Folder = Annotated[
    Path | None, typer.Argument(metavar="[DIR]", help="The pack's folder. Default: your own layer.", show_default=False)
]
NoDefault = Annotated[bool, typer.Option("--no-default", help="Leave out the default pack.")]


@app.command()
def new(
    folder: Folder = None,
    rule_id: Annotated[str, typer.Option("--id", metavar="FAMILY.NAME", help="The rule's id.")] = "team.prod-cluster",
    effect: Annotated[Literal["deny", "ask", "warn"], typer.Option(help="What it does to a call.")] = "deny",
    controls: Annotated[bool, typer.Option("--controls", help="Write a controls.toml, which needs no Rego.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a working rule and its tests, for you to change. In your own layer it starts in shadow."""
    from modgate_engine.rego.choices import MODE, with_choices
    from modgate_engine.rego.scaffold import check_id_is_free, scaffold

    root = _root(folder)
    if controls:
        _new_controls(root, as_json)
        return
    made = scaffold(rule_id, effect)
    if taken := [root / name for name in made if os.path.lexists(root / name)]:
        raise InputError(f"{taken[0]} exists already. Name the new rule with --id FAMILY.NAME.")
    present = Pack.load(root).files if root.is_dir() else {}
    check_id_is_free(rule_id, present)
    # The user's layer is live from the next call on, and nobody has asked for the sample's rule.
    in_shadow = _layer_of(root) == "user"
    if in_shadow:
        Home.from_environment().create()
        chosen = with_choices(present, {MODE + rule_id: "shadow"})
        made |= {name: text for name, text in chosen.items() if text != present.get(name)}
    for name, text in made.items():
        write_atomically(root / name, text, 0o644)
    if as_json:
        print_json({"id": rule_id, "files": [str(root / name) for name in made], "shadow": in_shadow})
        return
    say("\n".join(f"Wrote {root / name}" for name in made))
    say(f"Edit them, then run: modgate policy test {shlex.quote(str(root))}")
    if in_shadow:
        say(f'The rule is in shadow: it is recorded and stops nothing. To enforce it, set "{rule_id}" to "enforce".')


def _new_controls(root: Path, as_json: bool) -> None:
    from modgate_engine.controls.file import blank_controls

    file = root / CONTROLS_NAME
    if os.path.lexists(file):
        raise InputError(f"{file} exists already. Edit it.")
    if _layer_of(root) == "user":
        Home.from_environment().create()
    write_atomically(file, blank_controls(), 0o644)
    if as_json:
        print_json({"files": [str(file)]})
    else:
        say(f"Wrote {file}, in which every section is a comment.")
        say(f"Take the `#` from those that you want, then run: modgate policy check {shlex.quote(str(root))}")


@app.command()
def check(folder: Folder = None, no_default: NoDefault = False, as_json: AsJson = False) -> None:
    """Find what would keep a pack from loading, or a rule from firing. Exits 1 if it is refused."""
    from modgate_engine.rego.checks import problems

    root = _existing(folder)
    try:
        written = Pack.load(root)
        pack = _as_used(written, root, no_default)
        compile_apart(pack)
    except PolicyError as error:
        raise _refused(error, as_json) from None
    warnings = [str(problem) for problem in problems(pack) if problem.file in written.files]
    if as_json:
        print_json({"ok": True, "errors": [], "warnings": warnings, "needs_default": pack is not written})
    else:
        verdict = "The pack loads." if pack is written else "The pack loads with the default pack, as it is published."
        say("\n".join([*warnings, verdict]))


@app.command()
def test(folder: Folder = None, no_default: NoDefault = False, as_json: AsJson = False) -> None:
    """Run a pack's `*_test.rego` and `*_test.toml` files. Exits 1 if a test fails."""
    from modgate_engine.pack_tests import run_tests

    root = _existing(folder)
    try:
        pack = Pack.load(root)
        if no_default or _is_default(pack):
            run = run_tests(pack)
        else:
            run = run_tests(pack.with_default()) if _layer_of(root) == "base" else run_tests(pack, Pack.default())
    except PolicyError as error:
        raise _refused(error, as_json) from None
    if as_json:
        results = [vars(result) | {"passed": result.passed} for result in run.results]
        print_json({"ok": run.ok, "passed": run.passed, "failed": run.failed, "results": results})
    else:
        say(run.render())
    raise typer.Exit(0 if run.ok else 1)


@app.command()
def replay(
    folder: Folder = None,
    layer: Annotated[
        LayerName | None,
        typer.Option("--as", help="The layer that it replaces. Default: the one where DIR lies, or else base."),
    ] = None,
    since: Annotated[str | None, typer.Option(help="A duration such as 7d, or a date such as 2026-01-31.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=0, help="How many calls to list. All are counted.")] = 50,
    no_default: NoDefault = False,
    as_json: AsJson = False,
) -> None:
    """Show which of this machine's past decisions a pack would alter."""
    root = _existing(folder)
    layer = layer or _layer_of(root)
    with Guard(Home.from_environment()) as guard:
        settings = PolicySettings() if guard.fleet.get() else guard.config.get().policy
    ledger = Ledger(guard.home.ledger)
    records = _records(ledger, Filter(since=since and parse_moment(since)))
    if _layer_of(root) == "project":
        records = (record for record in records if Path(record.cwd).resolve().is_relative_to(root.resolve().parents[1]))
    try:
        pack = Pack.load(root)
        pack = pack.with_default() if layer == "base" and not (no_default or _is_default(pack)) else pack
        profile = settings.profile if layer == "base" and settings.profile in pack.data.get("profiles", {}) else None
        report = replay_records(
            records, pack, layer, find_pack=ledger.pack, profile=profile, modes=settings.modes, keep=limit
        )
    except PolicyError as error:
        raise _refused(error, as_json) from None
    if as_json:
        print_json(replay_report.as_json(report, layer))
    else:
        replay_report.show(report, layer)


@app.command()
def trust(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The project, or its layer's folder.")] = Path(),
    revoke: Annotated[bool, typer.Option("--revoke", help="Stop running the layer.")] = False,
    as_json: AsJson = False,
) -> None:
    """Let a project's `.modgate/policy` run, as it is now and as it is edited later."""
    project = Path(os.path.abspath(folder.expanduser()))
    project = project.parents[1] if project.match(PROJECT_LAYER) else project
    layer = project / PROJECT_LAYER
    if not revoke:
        try:
            # A trusted layer that has never loaded would block every call in the project.
            compile_apart(Pack.load(_existing(layer)))
        except PolicyError as error:
            raise _refused(error, as_json) from None
    set_trust(Home.from_environment(), project, trusted=not revoke)
    if as_json:
        print_json({"project": str(project), "trusted": not revoke})
    else:
        say(
            f"{layer} no longer runs." if revoke else f"{layer} now runs for calls in {project}. It can only add stops."
        )


@app.command()
def rules(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: every layer in force here.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print tables for documentation.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the rules in force here, or those of one pack, from their findings and metadata."""
    from modgate_engine.rego import catalogue

    if folder:
        layers = {_layer_of(_root(folder)): _as_used(Pack.load(_existing(folder)), _root(folder), no_default=False)}
    else:
        layers = _layers_in_force()
    entries = [(layer, entry) for layer, pack in layers.items() for entry in catalogue.catalogue(pack)]
    if as_json:
        print_json([vars(entry) | {"layer": layer} for layer, entry in entries])
    elif markdown:
        say(catalogue.markdown(*layers.values()).rstrip())
    else:
        for layer, entry in entries:
            whose = "" if folder or layer == "base" else f"  (the {layer}'s own)"
            say(f"{entry.id}  {catalogue.effect_by_profile(entry)}{whose}\n    {' '.join(entry.description.split())}")


def _layers_in_force() -> dict[LayerName, Pack]:
    home = Home.from_environment()
    project, untrusted = Layers(home).find_project(os.getcwd())
    with Guard(home) as guard:
        policy, problems = guard.policy(project)
    for problem in problems:
        complain(problem)
    if untrusted:
        complain(f"The rules in {untrusted}/{PROJECT_LAYER} are left out, since they are not trusted.")
    packs: dict[LayerName, Pack | None] = {"base": policy.base, "user": policy.user, "project": policy.project}
    return {name: pack for name, pack in packs.items() if pack}


@app.command()
def facts(
    command: Annotated[str, typer.Argument(help="A shell command in quotes; with --tool, that tool's input as JSON.")],
    tool: Annotated[str | None, typer.Option(help="Such as Read or mcp__github__create_issue.")] = None,
    cwd: Annotated[Path, typer.Option(help="The folder that it would run in.")] = Path(),
    as_json: AsJson = False,
) -> None:
    """Print what rules see as `input` for a call. Nothing is run or recorded."""
    from modgate_engine.facts import DiskWorkspace, facts

    home, folder = Home.from_environment(), os.path.abspath(cwd.expanduser())
    given = parse_payload(os.fsencode(command)) if tool else {"command": command}
    event = Event(tool or "Bash", given, cwd=folder, environment=own_target_variables())
    found = facts(event, DiskWorkspace(folder, str(home.user), (os.path.realpath(home.state),)))
    print(json.dumps(found.document | {"matches": []}, indent=None if as_json else 2))


@app.command()
def schema(
    controls: Annotated[bool, typer.Option("--controls", help="Print that of controls.toml instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the JSON Schema of the facts, for editors and `opa check --schema`."""
    from modgate_engine.controls.model import controls_schema

    print(json.dumps(controls_schema() if controls else facts_schema(), indent=None if as_json else 2))


app.command()(bundles.build)
app.command()(bundles.publish)


def _root(folder: Path | None) -> Path:
    return folder.expanduser() if folder else Home.from_environment().policy


def _existing(folder: Path | None) -> Path:
    root = _root(folder)
    if not root.is_dir():
        advice = "Name the folder that holds it" if root.exists() else f"Make it with `modgate policy new {root}`"
        raise InputError(f"{root} is not a folder. {advice}.")
    rule_files = (".rego", f"/{CONTROLS_NAME}")
    if (root / PROJECT_LAYER).is_dir() and not any(path.lower().endswith(rule_files) for path in source_paths(root)):
        raise InputError(f"{root} holds no rules. For the project's layer, name {root / PROJECT_LAYER}.")
    return root


def _layer_of(root: Path) -> LayerName:
    """A folder that is no layer on this machine is taken to be meant for publishing."""
    if root.resolve() == Home.from_environment().policy.resolve():
        return "user"
    return "project" if Path(os.path.abspath(root)).match(PROJECT_LAYER) else "base"


def _is_default(pack: Pack) -> bool:
    """Whether this is the default pack, or an edited copy of it."""
    return Pack.default().modules.keys() <= pack.modules.keys()


def _as_used(pack: Pack, root: Path, no_default: bool) -> Pack:
    """A pack for publishing may build on the default pack's rules and data. A local layer stands alone."""
    from modgate_engine.rego.checks import problems

    stands_alone = not any(problem.refused for problem in problems(pack))
    return pack if stands_alone or no_default or _is_default(pack) or _layer_of(root) != "base" else pack.with_default()


def _records(ledger: Ledger, wanted: Filter) -> Iterator[Record]:
    """Newest first, through every chain that can be read."""
    for path in reversed(ledger.paths()):
        try:
            with ChainFile(path) as chain:
                yield from chain.newest(wanted)
        except DamagedChain as error:
            complain(f"some records are left out: {error}")


def _refused(error: PolicyError, as_json: bool) -> typer.Exit:
    if as_json:
        print_json({"ok": False, "errors": str(error).splitlines()})
    else:
        say(str(error))
    return typer.Exit(1)

"""`mods grant`, `mods hold` and `mods adopt`."""

from typing import Annotated

import typer

from modgate_adapter.cli.durations import parse_duration
from modgate_adapter.cli.getting_mods import row_line
from modgate_adapter.cli.output import AsJson, print_json, say
from modgate_adapter.state.home import Home
from modgate_engine.errors import InputError

Name = Annotated[str, typer.Argument(help="A mod's name.")]


def grant(
    name: Name,
    variable: Annotated[str, typer.Option(metavar="NAME", help="An environment variable.", show_default=False)] = "",
    host: Annotated[str, typer.Option("--host", help="A host. * stands for any text.", show_default=False)] = "",
    path: Annotated[str, typer.Option(metavar="GLOB", help="Files, as in .gitignore.", show_default=False)] = "",
    command: Annotated[str, typer.Option(metavar="PATTERN", help="Such as 'git push'.", show_default=False)] = "",
    duration: Annotated[str, typer.Option("--for", metavar="DURATION", help="Such as 8h.", show_default=False)] = "",
    reason: Annotated[str, typer.Option(help="For the admin, on an enrolled machine.", show_default=False)] = "",
    as_json: AsJson = False,
) -> None:
    """Let one mod have one thing that the policy denies it. `modgate exceptions` lists and removes grants."""
    import os

    from modgate_adapter.cli.granting import grant_within
    from modgate_adapter.modstore.configured import folder_named
    from modgate_engine.controls.commands import CommandPattern
    from modgate_engine.decisions import ExceptionScope

    if sum(map(bool, (variable, host, path, command))) != 1:
        raise InputError("Name one thing to grant: --variable, --host, --path or --command.")
    if command:
        CommandPattern.parse(command)
    home = Home.from_environment()
    folder_named(home, name)
    scope = ExceptionScope(
        mod=name, variable=variable, host=host.lower(), path=os.path.expanduser(path), command=command
    )
    grant_within(home, ("*",), scope, parse_duration(duration) if duration else None, reason, as_json)


def hold(
    name: Name,
    release: Annotated[bool, typer.Option("--release", help="End the hold.")] = False,
    as_json: AsJson = False,
) -> None:
    """Hold a mod to what its source declares now. Any other effect is denied, whatever the mod becomes."""
    from modgate_adapter.modstore import powers
    from modgate_adapter.modstore.configured import folder_named, set_hold
    from modgate_adapter.state.config import read_config
    from modgate_engine.mods.loading.validate import validate

    home, declared = Home.from_environment(), None
    if not release or name not in read_config(home.config).mods.hold:
        folder = folder_named(home, name)
    if not release:
        if folder not in read_config(home.config).mods.plugin_dirs:
            raise InputError(f"{name} comes from your organisation's bundle, so only its policy can limit it.")
        if errors := (report := validate(folder)).errors:
            raise InputError(f"{name} does not load, so it declares nothing: {errors[0]}")
        declared = powers.powers_of(folder, report)
    set_hold(home, name, declared)
    if as_json:
        print_json({"name": name, "hold": declared})
    elif declared is None:
        say(f"{name} is no longer held. The policy still decides each of its effects.")
    else:
        typer.echo("\n".join([f"{name} is held to this:", *map(row_line, powers.rows(declared))]))
        if any("*" in one for names in declared.values() for one in names):
            say(f"Its source computes some names. To narrow a `*`, edit [mods.hold.{name}] in {home.config}.")


def adopt(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="All of them if none.")] = None,
    as_json: AsJson = False,
) -> None:
    """Take over the mods that an agent loads by itself, so that they run sandboxed, gated and in every agent."""
    from modgate_adapter.install import refresh
    from modgate_adapter.install.adopting import switch_off
    from modgate_adapter.modstore.configured import add_mod, folder_named, name_of
    from modgate_adapter.modstore.moving import carry_options, carry_store, outside_mods
    from modgate_adapter.modstore.powers import agree, powers_of
    from modgate_adapter.state.config import read_config
    from modgate_engine.mods.errors import ModError
    from modgate_engine.mods.loading.manifest import read_mod
    from modgate_engine.mods.loading.validate import validate

    home = Home.from_environment()
    found = outside_mods(home)
    known = [mod.name for _, mod in found]
    if unknown := [name for name in names or () if name not in known]:
        raise InputError(f"No agent loads {unknown[0]} by itself here. Those that are: {', '.join(known) or 'none'}.")
    adopted, steps = [], []
    for agent, mod in found:
        if not names or mod.name in names:
            if mod.name not in map(name_of, read_config(home.config).mods.plugin_dirs):
                add_mod(home, mod.root, {})
                agree(home, mod.root, powers_of(mod.root, validate(mod.root)))
            carried = carry_options(home, agent, mod)
            try:
                read_mod(folder_named(home, mod.name)).options(read_config(home.config).mods.options.get(mod.name, {}))
            except ModError as error:
                steps += [f"{mod.name} stays on in {agent.title}. {error} Then adopt it again.", *carried]
                continue
            adopted.append(mod.name)
            steps += [f"Adopted {mod.name}.", *carried, *carry_store(home, mod.name), switch_off(agent, mod)]
    steps += refresh(home) if found else ["No agent loads a mod by itself here."]
    if as_json:
        print_json({"adopted": adopted, "steps": steps})
    else:
        say("\n".join(steps))

"""`policy build` and `policy publish`."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modgate_adapter.cli.fleet import AllowHttp, Authority, Proxy, Token, address
from modgate_adapter.cli.output import AsJson, complain, print_json, say
from modgate_adapter.state.home import Home
from modgate_adapter.state.recorder import Recorder
from modgate_engine.errors import InputError, PolicyError
from modgate_engine.files import write_atomically
from modgate_signing.keys import load_key

if TYPE_CHECKING:
    from modgate_core.protocol import Publication

Group = Annotated[str, typer.Option(help="The group of devices.")]
WithDefault = Annotated[bool, typer.Option("--default/--no-default", help="Include the default pack.")]


def build(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The pack, with any mods under mods/.")],
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("bundle.tar.gz"),
    key: Annotated[Path | None, typer.Option(metavar="PEM", help="The signing key. Default: this device's.")] = None,
    group: Group = "default",
    revision: Annotated[int, typer.Option(min=1, max=2**31 - 1)] = 1,
    with_default: WithDefault = True,
    as_json: AsJson = False,
) -> None:
    """Check, test and sign a pack as an OPA bundle. Devices take only what `publish` sends to core."""
    from modgate_engine.bundles import Bundle, Manifest, Source
    from modgate_engine.bundles.vetting import vet
    from modgate_engine.rego.checks import facts_needed

    signer = load_key(key) if key else Recorder(Home.from_environment()).key
    _must_be_folder(folder)
    try:
        content = vet(Source.load(folder, include_default=with_default))
    except PolicyError as error:
        raise _failed("built", str(error), as_json) from None
    needed = facts_needed(content.pack)
    manifest = Manifest(organisation="local", group=group, epoch=1, revision=revision, facts_version=needed)
    write_atomically(output, Bundle(manifest, content).sign(signer), 0o644)
    if as_json:
        print_json({"ok": True, "path": str(output), "pack": content.pack.digest, "mods": sorted(content.mods)})
    else:
        say(f"Built {output}: pack {content.pack.digest[:12]}{''.join(f', mod {name}' for name in content.mods)}.")
        say(f"It is signed by {key}." if key else "It is signed by this device; `modgate key show` prints the key.")


def publish(
    core: Annotated[str, typer.Option(envvar="MODGATE_CORE", metavar="URL", help="Core's address.")],
    token: Token,
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="The pack, with any mods under mods/.")] = None,
    group: Group = "default",
    organisation: Annotated[
        bool, typer.Option("--organisation", help="In place of --group: the policy that lies under every group's.")
    ] = False,
    message: Annotated[str, typer.Option("--message", "-m", help="For the history.", show_default=False)] = "",
    key: Annotated[Path | None, typer.Option(metavar="PEM", help="The bundle key, if core does not hold it.")] = None,
    draft: Annotated[bool, typer.Option("--draft", help="In place of DIR: the draft staged in the portal.")] = False,
    rollback: Annotated[int | None, typer.Option(metavar="N", help="In place of DIR: revision N again.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Sign what core sends without being shown it.")] = False,
    with_default: WithDefault = True,
    ca: Authority = None,
    proxy: Proxy = "",
    allow_http: AllowHttp = False,
    as_json: AsJson = False,
) -> None:
    """Send a pack to core, which checks and tests it and then serves it to a group. Exits 1 if it fails them."""
    from modgate_adapter.sync.client import Client, Refused
    from modgate_adapter.sync.publishing import Publisher, from_folder
    from modgate_core.protocol import ORGANISATION

    if [folder is not None, draft, rollback is not None].count(True) != 1:
        raise InputError("Name what to publish: a folder, --draft or --rollback N.")
    if organisation and group != "default":
        raise InputError("Give --group or --organisation, and not both.")
    group = ORGANISATION if organisation else group
    if folder:
        _must_be_folder(folder)
    with contextlib.closing(Client(address(core, ca, proxy, allow_http), token)) as client:
        publisher = Publisher(client, group, load_key(key) if key else None)
        try:
            if folder:
                published = publisher.publish(from_folder(folder, with_default), message)
            elif rollback is not None and not key:
                published = publisher.roll_back(rollback)
            else:
                new = publisher.staged_draft() if rollback is None else publisher.earlier(rollback)
                if key and not yes:
                    _confirm(new)
                published = publisher.publish(new, message)
        except PolicyError as error:
            raise _failed("published", str(error), as_json) from None
        except Refused as refusal:
            if refusal.problem.code != "second-person":
                raise
            raise _failed("published", str(refusal), as_json, staged=True) from None
        waiting = publisher.groups_without(published.number) if group == ORGANISATION else []
    if as_json:
        made = {"group": group, "revision": published.number, **published.model_dump(exclude={"number"})}
        print_json({"ok": True, **made, "waiting": [name for name, _ in waiting]})
        return
    whom = "the whole organisation" if group == ORGANISATION else f"the group {group}"
    say(f"Published revision {published.number} to {whom}: pack {published.pack[:12]}.")
    if published.inherits:
        say(f"Revision {published.inherits} of the organisation's policy lies under it.")
    if waiting:
        say("Core cannot sign, so each group gets this only when you sign its policy again:")
    for name, revision in waiting:
        say(f"  modgate policy publish --group {name} --rollback {revision} --key {key}")


def _confirm(new: "Publication") -> None:
    """The key is offline because core is not trusted to choose what it signs."""
    for name, text in new.source.files.items():
        complain(f"--- {name}\n{text.expandtabs(4)}")
    for name, mod in new.source.mods.items():
        for path, file in mod.files.items():
            complain(f"--- mods/{name}/{path}\n{file.content.decode(errors='replace').expandtabs(4)}")
    complain(f"The default pack is {'included' if new.source.include_default else 'LEFT OUT'}.")
    typer.confirm("Sign and publish this?", abort=True, err=True)


def _must_be_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Make one with `modgate policy new`.")


def _failed(outcome: str, faults: str, as_json: bool, **more: bool) -> typer.Exit:
    if as_json:
        print_json({"ok": False, "errors": faults.splitlines(), **more})
    else:
        complain(f"Nothing was {outcome}:\n{faults}")
    return typer.Exit(1)

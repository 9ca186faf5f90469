"""`undo`."""

import os
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from modgate_adapter.cli.output import AsJson, print_json, say
from modgate_adapter.state.home import Home
from modgate_adapter.state.recorder import Recorder
from modgate_adapter.undo import restoring
from modgate_adapter.undo.choosing import LATEST, chosen, listed
from modgate_adapter.undo.losses import Loss
from modgate_adapter.undo.store import Store
from modgate_engine.evidence.ledger import timestamp
from modgate_engine.facts import project_root
from modgate_engine.text import one_line

app = typer.Typer()

_MOST_SHOWN = 20


class _WithBareSession(TyperCommand):
    """Typer has no option whose value may be left out."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        bare = [
            word == "--session" and following.startswith("--")
            for word, following in zip(args, [*args[1:], "--"], strict=False)
        ]
        filled = [f"--session={LATEST}" if is_bare else word for word, is_bare in zip(args, bare, strict=True)]
        return super().parse_args(ctx, filled)


@app.command(cls=_WithBareSession)
def undo(
    decision_id: Annotated[str | None, typer.Argument(metavar="ID", help="A decision, or an earlier undo.")] = None,
    session: Annotated[
        str | None, typer.Option(metavar="[ID]", help="All of a session's losses; without ID, the latest one's here.")
    ] = None,
    only_list: Annotated[bool, typer.Option("--list", help="Show what can be put back.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be put back.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Also write over files that have changed since.")] = False,
    as_json: AsJson = False,
) -> None:
    """Put back files that a call deleted or wrote over. Without ID, it undoes the last loss in this project.

    What it writes over is kept first, so an undo can be undone by its own ID. It cannot reach databases on a server,
    the cloud or other machines, and has no copy of credential files or build output.
    """
    home = Home.from_environment()
    project = project_root(os.getcwd(), str(home.user))
    with Store(home.state) as store:
        if only_list:
            _list(listed(store, project, decision_id, session), as_json)
            return
        planned, record_id = (
            restoring.plan(store, chosen(store, project, decision_id, session, force), force=force),
            None,
        )
        if planned.files and not dry_run:
            with Recorder(home) as recorder:
                record_id = restoring.carry_out(store, recorder, planned, project)
    if as_json:
        skipped = [{"path": path, "reason": reason} for path, reason in planned.skipped.items()]
        undone = [loss.id for loss in planned.losses]
        print_json({"id": record_id, "undone": undone, "restored": planned.files, "skipped": skipped})
    else:
        _report(planned, record_id, dry_run)
    if planned.skipped or not planned.losses:
        raise typer.Exit(1)


def _list(losses: list[Loss], as_json: bool) -> None:
    if as_json:
        print_json([_as_json(loss) for loss in losses])
        return
    if not losses:
        say("There is nothing to undo here.")
    for loss in losses:
        say(f"{loss.id}  {_when(loss)[:19]}Z  {one_line(loss.summary, 100)}")
        _say_paths("  ", loss.files, 3)


def _as_json(loss: Loss) -> dict[str, object]:
    files = [{"path": copy.path, "size": copy.before.size} for copy in loss.copies if copy.before.kind != "folder"]
    entry = loss.entry
    return {
        "id": loss.id,
        "time": _when(loss),
        "session": entry.session,
        "project": entry.project,
        "summary": loss.summary,
        "files": files,
    }


def _when(loss: Loss) -> str:
    return timestamp(datetime.fromtimestamp(loss.time, UTC))


def _report(planned: restoring.Plan, record_id: str | None, dry_run: bool) -> None:
    if not planned.losses:
        say(
            "There is nothing to undo here. Copies are kept only of what git does not hold; `git restore` has the rest."
        )
        return
    for loss in planned.losses[:_MOST_SHOWN]:
        say(f"{loss.id}  {one_line(loss.summary, 100)}")
    removed = {path for path, content in planned.targets.items() if content.kind == "missing"}
    _say_paths("Would restore " if dry_run else "Restored ", [path for path in planned.files if path not in removed])
    _say_paths("Would remove " if dry_run else "Removed ", sorted(removed))
    for path, reason in planned.skipped.items():
        say(f"Skipped {_short(path)}: {reason}.")
    if restoring.CHANGED in planned.skipped.values():
        say("Add --force to write over what has changed. It is kept first.")
    if record_id:
        say(f"To take this back: modgate undo {record_id}")


def _say_paths(lead: str, paths: list[str], most: int = _MOST_SHOWN) -> None:
    for path in islice(paths, most):
        say(f"{lead}{_short(path)}")
    if len(paths) > most:
        say(f"{lead}{len(paths) - most} more")


def _short(path: str) -> str:
    return one_line(path.removeprefix(f"{os.getcwd()}/"), 4096)

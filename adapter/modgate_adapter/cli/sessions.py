"""`sessions`: the agents' sessions, and the story of one."""

import itertools
import os
from dataclasses import asdict
from typing import Annotated

import typer

from modgate_adapter.cli.output import AsJson, print_json, say
from modgate_adapter.sessions.story import Story, tell
from modgate_adapter.state.home import Home
from modgate_adapter.undo.losses import undoable
from modgate_engine.errors import InputError
from modgate_engine.evidence.chain_file import ChainFile, Filter
from modgate_engine.evidence.history import history
from modgate_engine.evidence.ledger import Ledger
from modgate_engine.text import one_line

MAX_SHOWN = 30
"""Of each list in a story. `--json` gives them whole."""
_IN_LIST = ("id", "host", "project", "started", "ended", "calls")

app = typer.Typer()


@app.command()
def sessions(
    session: Annotated[str | None, typer.Argument(metavar="[ID]", help="A session's id, or its start.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many to list at most.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the agents' sessions, or tell what one did: files, hosts, packages, stops, and what can be undone."""
    home = Home.from_environment()
    ledger = Ledger(home.ledger)
    if not session and not ledger.paths():
        _show_list([], as_json)
        return
    with ledger.open() as chain:
        names = [_find(chain, session)] if session else chain.sessions(limit)
        stories = [tell(name, history(chain, Filter(session=name))) for name in names]
    if session:
        _show_story(home, stories[0], as_json)
    else:
        _show_list(stories, as_json)


def _find(chain: ChainFile, typed: str) -> str:
    fitting = chain.sessions(2, starting=typed.strip())
    if next(chain.newest(Filter(session=typed)), None):
        return typed
    if len(fitting) != 1:
        problem = "Several sessions start with" if fitting else "There is no session"
        raise InputError(f"{problem} {typed!r}. `modgate sessions` lists their ids.")
    return fitting[0]


def _show_list(stories: list[Story], as_json: bool) -> None:
    if as_json:
        print_json([{name: getattr(one, name) for name in _IN_LIST} | {"stops": len(one.stops)} for one in stories])
        return
    if not stories:
        say("No session is recorded yet. One appears with an agent's first call after `modgate install`.")
    width = max((len(story.id) for story in stories), default=0)
    for story in stories:
        counts = f"{_count(story.calls, 'call')}, {_count(len(story.stops), 'stop')}"
        say(
            "  ".join([one_line(story.id, 200).ljust(width), f"{story.ended[:16]}Z", story.host, counts, story.project])
        )


def _show_story(home: Home, story: Story, as_json: bool) -> None:
    losses = undoable(home, story.id)
    if as_json:
        print_json(asdict(story) | {"undoable": [{"id": loss.id, "files": loss.files} for loss in losses]})
        return
    outcomes = "".join(f", {count} {outcome}" for outcome, count in sorted(story.outcomes.items()))
    stops = [
        f"{stop.id}  {stop.effect}  {one_line(stop.summary, 80)}  [{', '.join(stop.rules)}]  {stop.outcome}"
        for stop in story.stops
    ]
    rows = {
        "Session": [f"{story.id}, on {story.host}, in {story.project}"],
        "Time": [f"{story.started[:19]}Z to {story.ended[:19]}Z"],
        "Calls": [f"{story.calls}{outcomes}"],
        "Changed": [_from_project(path, story) for path in story.changed],
        "Deleted": [_from_project(path, story) for path in story.deleted],
        "Hosts": story.hosts,
        "Packages": story.packages,
        "Stops": stops,
        "Undo": [f"{loss.id}  {one_line(loss.summary, 80)}  ({_count(len(loss.files), 'file')})" for loss in losses],
    }
    for label, lines in rows.items():
        more = [f"and {len(lines) - MAX_SHOWN} more, which --json lists"] * (len(lines) > MAX_SHOWN)
        for first, line in itertools.zip_longest([label], [*lines[:MAX_SHOWN], *more] or ["none"], fillvalue=""):
            say(f"{first:<10} {one_line(line, 300)}")


def _from_project(path: str, story: Story) -> str:
    return path.removeprefix(os.path.join(story.project, ""))


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"

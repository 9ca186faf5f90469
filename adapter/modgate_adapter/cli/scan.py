"""`scan`: what the policy would have made of the agents' past sessions."""

import contextlib
import json
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import IO, Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from modgate_adapter.cli.output import AsJson, complain, effect_label, say
from modgate_adapter.guard.hindsight import Hindsight
from modgate_adapter.hosts.past.archives import ARCHIVES
from modgate_adapter.scan.run import scan as run_scan
from modgate_adapter.scan.suggestion import LISTS, suggestion
from modgate_adapter.scan.tally import Stop, Tally
from modgate_adapter.state.home import Home
from modgate_engine.errors import InputError
from modgate_engine.text import counted, one_line

UNKNOWN_DISK = (
    "The disk of that time is unknown: scripts were not read, and git was not asked what a call would lose. "
    "A live hook can see both, so it may decide otherwise."
)
MAX_SHOWN = 10
"""Of each list. `--json` gives them whole."""
_PROGRESS_SECONDS = 5
_EFFECTS = ("deny", "ask", "warn", "shadow")

app = typer.Typer()


@app.command()
def scan(
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Print a controls.toml that allows what was used.")
    ] = False,
    hosts: Annotated[
        list[str] | None, typer.Option("--host", metavar="HOST", help="Read only this agent's transcripts.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what the policy would have stopped in your agents' past sessions. Nothing is run, changed or sent."""
    chosen = list(dict.fromkeys(host.lower() for host in hosts or ARCHIVES))
    if unknown := [host for host in chosen if host not in ARCHIVES]:
        raise InputError(f"`scan` reads no transcripts of {unknown[0]!r}. Choose from {', '.join(ARCHIVES)}.")
    home = Home.from_environment()
    # There may be any number of stops, so they wait for their turn in a file that has no name.
    with Hindsight(home) as guard, tempfile.SpooledTemporaryFile(2**20, "w+") as stops:
        for problem in guard.policy()[1]:
            complain(problem)
        with _progress() as on_progress:
            tally = run_scan(guard, chosen, lambda stop: _spool(stop, stops) if as_json else None, on_progress)
        if as_json:
            _print_json(tally, stops, suggest)
        elif suggest:
            print(suggestion(tally), end="")
        else:
            _report(tally, home, chosen)
    if suggest and tally.damaged:
        complain(f"{counted(tally.damaged.total(), 'damaged line')} could not be read.")
    for file, cause in tally.unreadable.items():
        complain(f"{file} cannot be read: {cause}")
    raise typer.Exit(2 if tally.unreadable else 0)


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[int, int, Tally], object]]:
    """A bar on a terminal, and elsewhere a line now and then."""
    if sys.stderr.isatty():
        columns = (TextColumn("{task.description}"), BarColumn(), DownloadColumn(), TimeRemainingColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("Looking for transcripts", total=None)
            yield lambda done, total, tally: bar.update(task, completed=done, total=total, description=_so_far(tally))
        return
    told = time.monotonic()

    def tell(done: int, total: int, tally: Tally) -> None:
        nonlocal told
        if time.monotonic() - told > _PROGRESS_SECONDS:
            told = time.monotonic()
            complain(f"read {done / max(total, 1):.0%} of the transcripts: {_so_far(tally)}")

    yield tell


def _so_far(tally: Tally) -> str:
    return f"{counted(tally.calls.total(), 'call')}, {tally.stopped:,} stopped"


def _spool(stop: Stop, stops: IO[str]) -> None:
    stops.write(", " * bool(stops.tell()) + json.dumps(stop._asdict()))


def _print_json(tally: Tally, stops: IO[str], suggest: bool) -> None:
    report = {
        "calls": tally.calls.total(),
        "transcripts": tally.files.total(),
        "agents": {host: {"transcripts": files, "calls": tally.calls[host]} for host, files in tally.files.items()},
        "damaged": tally.damaged.total(),
        "undecided": tally.undecided,
        "unreadable": [{"file": file, "cause": cause} for file, cause in tally.unreadable.items()],
        "note": UNKNOWN_DISK,
        "rules": [{"id": rule, "effect": effect, "calls": calls} for (rule, effect), calls in _by_weight(tally)],
        "credentials": [
            {"kind": kind, "file": file, "count": len(values)} for (kind, file), values in tally.credentials.items()
        ],
        "in_use": {
            name.lower().replace(" ", "_"): dict(tally.in_use[key].most_common()) for key, name in LISTS.items()
        },
        **({"controls": suggestion(tally)} if suggest else {}),
    }
    sys.stdout.write(json.dumps(report).removesuffix("}") + ', "stops": [')
    stops.seek(0)
    shutil.copyfileobj(stops, sys.stdout)
    print("]}")


def _by_weight(tally: Tally) -> list[tuple[tuple[str, str], int]]:
    return sorted(tally.hits.items(), key=lambda hit: (_EFFECTS.index(hit[0][1]), -hit[1], hit[0][0]))


def _report(tally: Tally, home: Home, hosts: list[str]) -> None:
    if not tally.files:
        say(
            f"No transcripts were found. `scan` looked for those of {', '.join(ARCHIVES[h].host.title for h in hosts)}."
        )
        say("Use an agent and scan again, or run `modgate demo` to see modgate at work.")
        return
    agents = ", ".join(f"{ARCHIVES[host].host.title} {tally.calls[host]:,}" for host in tally.files)
    say(f"Read {counted(tally.calls.total(), 'call')} in {counted(tally.files.total(), 'transcript')} ({agents}).")
    if tally.damaged:
        say(f"Skipped {counted(tally.damaged.total(), 'damaged line')} in {counted(len(tally.damaged), 'file')}.")
    if tally.undecided:
        say(f"Left out {counted(tally.undecided, 'call')} whose arguments could not be read.")
    _report_rules(tally)
    _report_credentials(tally, home)
    _heading("In use")
    for key, name in LISTS.items():
        used = [f"{entry} ({calls:,})" for entry, calls in tally.in_use[key].most_common(MAX_SHOWN)]
        more = f", and {len(tally.in_use[key]) - MAX_SHOWN:,} more" if len(tally.in_use[key]) > MAX_SHOWN else ""
        say(f"  {name[0].upper() + name[1:]:<11} {', '.join(used) or 'none'}{more}")
    say(f"\n{UNKNOWN_DISK}")
    say(
        "Nothing was changed. Next: `modgate install` guards your agents, and `modgate scan --suggest` drafts a policy."
    )


def _report_rules(tally: Tally) -> None:
    share = f" ({tally.stopped / tally.calls.total():.1%})" if tally.stopped else ""
    _heading(f"The policy would have stopped {counted(tally.stopped, 'call')}{share}")
    width = max(60, shutil.get_terminal_size().columns) - 16
    for (rule, effect), calls in _by_weight(tally):
        typer.echo(f"  {calls:>6,} {effect_label(effect)} {one_line(rule, width)}")
        for example in tally.examples[rule]:
            say(f"{'':14}{one_line(example, width)}")


def _report_credentials(tally: Tally, home: Home) -> None:
    if not tally.credentials:
        _heading("No credential was found in the transcripts")
        return
    _heading("Credentials that sit in transcripts, and were probably sent to a model")
    files: defaultdict[str, Counter[str]] = defaultdict(Counter)
    values: defaultdict[str, set[bytes]] = defaultdict(set)
    for (kind, file), digests in tally.credentials.items():
        files[kind][file] = len(digests)
        values[kind] |= digests
    for kind in sorted(files, key=lambda kind: (-len(values[kind]), kind)):
        say(f"  {len(values[kind]):>6,} {kind}, in {counted(len(files[kind]), 'file')}")
        for file, _ in files[kind].most_common(MAX_SHOWN):
            say(f"{'':14}{file.replace(f'{home.user}/', '~/', 1)}")
    say("  Revoke those that are still valid. `--json` lists every file, and no output shows a value.")


def _heading(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)

"""`log` and `explain`."""

import itertools
import json
import os
import shlex
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Annotated

import typer

from modgate_adapter.cli.durations import parse_moment
from modgate_adapter.cli.output import AsJson, effect_label, print_json, say
from modgate_adapter.guard import messages
from modgate_adapter.guard.exceptions import describe
from modgate_adapter.state.home import Home
from modgate_engine.decisions import Effect
from modgate_engine.evidence.chain_file import Filter
from modgate_engine.evidence.history import Entry
from modgate_engine.evidence.ledger import Ledger
from modgate_engine.evidence.records import Record
from modgate_engine.text import one_line, printable

app = typer.Typer()


@app.command()
def log(
    effect: Annotated[Effect | None, typer.Option(case_sensitive=False, help="The effect decided.")] = None,
    rule: Annotated[str | None, typer.Option(help="A rule that was raised, in any mode.")] = None,
    tool: Annotated[str | None, typer.Option(help="Claude Code's name for the tool.")] = None,
    host: Annotated[str | None, typer.Option(help="The agent.")] = None,
    session: Annotated[str | None, typer.Option(help="The agent's session id.")] = None,
    since: Annotated[str | None, typer.Option(help="A duration such as 2h, or a date such as 2026-01-31.")] = None,
    until: Annotated[str | None, typer.Option(help="Like --since. A date means the end of that day.")] = None,
    path: Annotated[str | None, typer.Option(metavar="PATH", help="A file, folder or glob that was touched.")] = None,
    project: Annotated[str | None, typer.Option(metavar="DIR", help="Calls made in this folder or below it.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many at most.")] = 50,
    chain: Annotated[str, typer.Option(help="A chain that was set aside.", show_default=False)] = "",
    as_json: AsJson = False,
) -> None:
    """List the latest decisions, newest first."""
    ledger = Ledger(Home.from_environment().ledger)
    wanted = Filter(
        effect=effect,
        rule=rule,
        tool=tool,
        host=host,
        session=session,
        since=since and parse_moment(since),
        until=until and parse_moment(until, end_of_day=True),
    )
    entries = []
    if chain or ledger.paths():
        with ledger.open(chain) as opened:
            records = filter(_place_test(project, path), opened.newest(wanted))
            entries = [Entry.of(opened, record) for record in itertools.islice(records, limit)]
    if as_json:
        print_json(list(map(_as_json, entries)))
    elif not entries:
        say("No decision matches." if ledger.paths() else "Nothing is recorded yet.")
    else:
        width = max(len(entry.record.id) for entry in entries)
        for entry in entries:
            typer.echo(
                f"{printable(entry.record.id):<{width}}  {printable(entry.record.time[:19])}Z  {log_line(entry)}"
            )


@app.command()
def explain(decision_id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Show why a decision fell as it did."""
    ledger = Ledger(Home.from_environment().ledger)
    record = ledger.find(decision_id)
    with ledger.open(record.chain) as opened:
        entry = Entry.of(opened, record)
    if as_json:
        print_json(_as_json(entry))
        return
    for label, text in _explanation(entry):
        say(f"{label:<10} " + text.replace("\n", "\n" + " " * 11))


def _place_test(project: str | None, path: str | None) -> Callable[[Record], bool]:
    """A relative `path` may be meant from here, or from the root of the call's own project."""
    folder = project and os.path.realpath(os.path.expanduser(project))
    from_here = path and os.path.realpath(os.path.expanduser(path))

    def fits(record: Record) -> bool:
        facts = record.decision.facts or {}
        if folder and not any(_is_under(place, folder) for place in (record.cwd, facts.get("project", ""))):
            return False
        if not path or not from_here:
            return True
        globs = (from_here, os.path.normpath(os.path.join(facts.get("project", "/"), path)))
        return any(_touches(touched, glob) for touched in facts.get("paths", ()) for glob in globs)

    return fits


def _touches(touched: Mapping[str, str], glob: str) -> bool:
    """Deleting or moving a folder touches each file in it."""
    if touched["extent"] == "tree" and touched["access"] != "read" and _is_under(glob, touched["path"]):
        return True
    return _is_under(touched["path"], glob) or fnmatchcase(touched["path"], glob) or fnmatchcase(glob, touched["path"])


def _is_under(path: str, folder: str) -> bool:
    return bool(path) and PurePath(path).is_relative_to(folder)


def _as_json(entry: Entry) -> dict[str, object]:
    """The signed record, and what later records add: its `outcome`, and `overruled` if a mod then stopped it."""
    denial = entry.denial
    overruled = denial and denial.mod and {"id": denial.id, "mod": denial.mod.name, "delivered": denial.delivered}
    later = {"outcome": entry.outcome, "overruled": overruled}
    return entry.record.predicate() | {name: value for name, value in later.items() if value}


def log_line(entry: Entry) -> str:
    record, denial = entry.record, entry.denial
    if not record.is_call:
        return f"{'-':<4}  {one_line(record.summary, 120)}"
    notes = sorted({finding.id for finding in record.decision.findings})
    modes = {rule: mode for layer in record.decision.layers for rule, mode in layer.modes.items()}
    notes += [f"{rule} (shadow)" for rule in sorted(modes) if modes[rule] == "shadow"]
    notes += ["exception"] * bool(record.decision.exceptions)
    notes += [f"not stopped: {record.override}"] * bool(record.override)
    notes += [f"then denied by mod {denial.mod.name}: {denial.id}"] if denial and denial.mod else []
    notes += [one_line(record.decision.findings[0].reason, 120)] if record.overrules else []
    notes += [entry.outcome] if entry.outcome and (entry.outcome, record.delivered) != ("ran", "pass") else []
    actor = f"mod {record.mod.name}" if record.mod else record.host
    call = one_line(f"{actor}  {record.tool or record.kind}  {record.summary}", 100)
    return f"{effect_label(record.decision.effect)}  {call}" + (printable(f"  [{', '.join(notes)}]") if notes else "")


def _explanation(entry: Entry) -> list[tuple[str, str]]:
    record, denial, decision = entry.record, entry.denial, entry.record.decision
    rows = [("Record", f"{record.id} at {record.time}, signed by device {record.device[:16]}")]
    if not record.is_call:
        return [*rows, ("Action", record.summary)]
    cause = record.override or "the host cannot ask"
    changed = f", delivered as {record.delivered} ({cause})" if record.delivered != decision.effect else ""
    rows += [
        ("Effect", decision.effect + changed),
        ("Call", f"{record.tool or record.kind}: {record.summary}"),
        ("From", f"{record.host}, session {record.session or 'unknown'}, in {record.cwd}"),
    ]
    if denial:
        rows.insert(2, ("Delivered", f"deny, as record {denial.id} says. {denial.decision.findings[0].reason}"))
    if record.mod and record.overrules:
        rows.append(
            ("By", f"mod {record.mod.name}, on {record.mod.call}, after the gate's decision {record.overrules}")
        )
    elif record.mod or record.stage != "call":
        rows.append(("Stage", record.stage + (f" of mod {record.mod.name}: {record.mod.call}" if record.mod else "")))
    rows += [("Finding", f"{finding.effect} {messages.describe(finding)}") for finding in decision.findings]
    rows += [("Exception", f"{granted.decision}: {describe(granted)}") for granted in decision.exceptions]
    rows += [("Outcome", entry.outcome)] if entry.outcome else []
    for layer in decision.layers:
        raised = sorted({f"{found.id} ({layer.modes.get(found.id, found.effect)})" for found in layer.findings})
        rows.append(("Layer", f"{layer.name} {layer.digest[:16]} raised {', '.join(raised) or 'nothing'}"))
    facts = decision.facts or {}
    rows += [("Runs", shlex.join([command["name"], *command["args"]])) for command in facts.get("commands", ())]
    rows += [("Path", f"{path['access']} {path['path']}") for path in facts.get("paths", ())]
    rows += [("Host", url["host"]) for url in facts.get("urls", ())]
    if facts.get("mcp", {}).get("server"):
        rows.append(("MCP", json.dumps(facts["mcp"], ensure_ascii=False)))
    if decision.effect != "pass" and facts and not decision.guards_modgate:
        rows.append(("Wrong?", f"modgate allow {record.id}, for an hour; add --always to make it last"))
    return rows

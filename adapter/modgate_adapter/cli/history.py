"""`log` and `explain`."""

import itertools
import json
import shlex
from typing import Annotated

import typer

from modgate_adapter import messages
from modgate_adapter.cli.durations import parse_moment
from modgate_adapter.cli.output import AsJson, effect_label, one_line, print_json, printable, say
from modgate_adapter.exceptions import when
from modgate_adapter.home import Home
from modgate_engine.decisions import Effect
from modgate_engine.ledger import Filter, Ledger
from modgate_engine.records import Record

app = typer.Typer()


@app.command()
def log(
    effect: Annotated[Effect | None, typer.Option(case_sensitive=False, help="The effect decided.")] = None,
    rule: Annotated[str | None, typer.Option(help="A rule that was raised, in any mode.")] = None,
    tool: Annotated[str | None, typer.Option(help="Claude Code's name for the tool.")] = None,
    host: Annotated[str | None, typer.Option(help="The agent.")] = None,
    session: Annotated[str | None, typer.Option(help="The agent's session id.")] = None,
    since: Annotated[str | None, typer.Option(help="A duration such as 2h, or a date such as 2026-01-31.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many at most.")] = 50,
    chain: Annotated[str, typer.Option(help="A chain that was set aside.", show_default=False)] = "",
    as_json: AsJson = False,
) -> None:
    """List the latest decisions, newest first."""
    ledger = Ledger(Home.from_environment().ledger)
    wanted = Filter(
        effect=effect, rule=rule, tool=tool, host=host, session=session, since=since and parse_moment(since)
    )
    records = []
    if chain or ledger.paths():
        with ledger.open(chain) as opened:
            records = list(itertools.islice(opened.newest(wanted), limit))
    if as_json:
        print_json([record.predicate() for record in records])
    elif not records:
        say("No decision matches." if ledger.paths() else "Nothing is recorded yet.")
    else:
        width = max(len(record.id) for record in records)
        for record in records:
            typer.echo(f"{printable(record.id):<{width}}  {printable(record.time[:19])}Z  {log_line(record)}")


@app.command()
def explain(decision_id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Show why a decision fell as it did."""
    record = Ledger(Home.from_environment().ledger).find(decision_id)
    if as_json:
        print_json(record.predicate())
        return
    for label, text in _explanation(record):
        say(f"{label:<10} " + text.replace("\n", "\n" + " " * 11))


def log_line(record: Record) -> str:
    if record.action:
        return f"{'-':<4}  {one_line(record.summary, 120)}"
    notes = sorted({finding.id for finding in record.decision.findings})
    modes = {rule: mode for layer in record.decision.layers for rule, mode in layer.modes.items()}
    notes += [f"{rule} (shadow)" for rule in sorted(modes) if modes[rule] == "shadow"]
    notes += ["exception"] * bool(record.decision.exceptions)
    notes += [f"not stopped: {record.override}"] * bool(record.override)
    actor = f"mod {record.mod.name}" if record.mod else record.host
    call = one_line(f"{actor}  {record.tool or record.kind}  {record.summary}", 100)
    return f"{effect_label(record.decision.effect)}  {call}" + (printable(f"  [{', '.join(notes)}]") if notes else "")


def _explanation(record: Record) -> list[tuple[str, str]]:
    decision = record.decision
    rows = [("Record", f"{record.id} at {record.time}, signed by device {record.device[:16]}")]
    if record.action:
        return [*rows, ("Action", record.summary)]
    cause = record.override or "the host cannot ask"
    changed = f", delivered as {record.delivered} ({cause})" if record.delivered != decision.effect else ""
    rows += [
        ("Effect", decision.effect + changed),
        ("Call", f"{record.tool or record.kind}: {record.summary}"),
        ("From", f"{record.host}, session {record.session or 'unknown'}, in {record.cwd}"),
    ]
    if record.mod or record.stage != "call":
        rows.append(("Stage", record.stage + (f" of mod {record.mod.name}: $.{record.mod.call}" if record.mod else "")))
    rows += [("Finding", f"{finding.effect} {messages.describe(finding)}") for finding in decision.findings]
    rows += [
        ("Exception", f"{', '.join(granted.rules)}, for {granted.decision}, until {when(granted.expires)}")
        for granted in decision.exceptions
    ]
    for layer in decision.layers:
        raised = sorted({f"{found.id} ({layer.modes.get(found.id, found.effect)})" for found in layer.findings})
        rows.append(("Layer", f"{layer.name} {layer.digest[:16]} raised {', '.join(raised) or 'nothing'}"))
    facts = decision.facts or {}
    rows += [("Runs", shlex.join([command["name"], *command["args"]])) for command in facts.get("commands", ())]
    rows += [("Path", f"{path['access']} {path['path']}") for path in facts.get("paths", ())]
    rows += [("Host", url["host"]) for url in facts.get("urls", ())]
    if facts.get("mcp", {}).get("server"):
        rows.append(("MCP", json.dumps(facts["mcp"], ensure_ascii=False)))
    if decision.effect != "pass" and facts:
        rows.append(("Wrong?", f"modgate allow {record.id}"))
    return rows
